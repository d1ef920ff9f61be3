/* Two small kernels. rebuild.sh compiles them to the payloads in this directory. */

static size_t work_item(void)
{
#ifdef __AMDGCN__
    /* The AMD payloads are built without the device libraries, which define get_global_id. */
    return __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
#else
    return get_global_id(0);
#endif
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void saxpy(float a, global const float *x, global float *y)
{
    y[work_item()] += a * x[work_item()];
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void scale(float a, global float *y)
{
    y[work_item()] *= a;
}
