// A kernel called NAME, whose table makes its code object large enough to free pages.
struct dim3 {
    unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, __SIZE_TYPE__, struct ihipStream_t *);

extern "C" __attribute__((global)) void NAME(int *out, int index)
{
    static const int table[10000] = {1, 2, 3};
    *out = table[index];
}
