# A HIP program whose host code is compiled once, and whose device code is compiled in a job for
# each source file and GPU. One call of kbundle joins them. It needs clang 19 or later and ROCm.
#
#     make -j && ./saxpy
#     make -j GPUS='gfx90a gfx1100 gfx942'    # compiles only for the new GPU

GPUS ?= gfx90a gfx1100
HIPCXX ?= clang++
HIPFLAGS ?= -O2
KBUNDLE ?= kbundle
LDLIBS += -lamdhip64

UNITS := main saxpy
DEVICE_CODE := $(foreach gpu,$(GPUS),$(UNITS:%=%.$(gpu).hipfb))

saxpy: $(UNITS:%=%.o) device.o
	$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@

device.o: $(DEVICE_CODE) gpus
	$(KBUNDLE) link $(DEVICE_CODE) --emit hip-object -o $@

# All jobs of a source file need the same -cuid. Clang 19 hands it to a host job only with -Xclang.
%.o: %.hip saxpy.h
	$(HIPCXX) $(HIPFLAGS) -cuid=$* -Xclang -cuid=$* --offload-host-only -fPIC -c $< -o $@

define DEVICE_RULE
%.$1.hipfb: %.hip saxpy.h
	$$(HIPCXX) $$(HIPFLAGS) -cuid=$$* --offload-arch=$1 --offload-device-only -c $$< -o $$@
endef
$(foreach gpu,$(GPUS),$(eval $(call DEVICE_RULE,$(gpu))))

# This file changes with GPUS, so that dropping a GPU also makes device.o anew.
gpus: FORCE
	@echo '$(GPUS)' | cmp -s - $@ || echo '$(GPUS)' >$@

.PHONY: FORCE clean
clean:
	rm -f saxpy gpus *.o *.hipfb
