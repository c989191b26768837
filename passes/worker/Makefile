# Builds the program behind `--runner worker`, against the static archives of an LLVM.

LLVM_CONFIG ?= $(firstword $(foreach name,llvm-config-22 llvm-config,$(shell command -v $(name))))
OUT ?= ../../target

ifeq ($(LLVM_CONFIG),)
$(error there is no llvm-config: install llvm-22-dev, or name yours with LLVM_CONFIG=PATH)
endif
config = $(shell $(LLVM_CONFIG) $(1))

# X86 is there to read the worker's own code.
TARGETS := $(filter AArch64 AMDGPU ARM Hexagon RISCV X86,$(call config,--targets-built))
ARCHIVES := $(wildcard $(call config,--link-static --libfiles $(TARGETS) mirparser irreader))
OBJECTS := $(patsubst %.cpp,$(OUT)/worker/%.o,$(wildcard *.cpp))
FLAGS := $(subst -I,-isystem ,$(call config,--cxxflags)) -O2 -Wall
# Debian's llvm-config also names libraries that nothing here needs, and that may not be installed.
SYSTEM_LIBRARIES := $(filter-out -lxml2 %libz3.so,$(call config,--link-static --system-libs))
LINKER := $(if $(wildcard $(call config,--bindir)/ld.lld),-B$(call config,--bindir) -fuse-ld=lld)

# Coverage reads the symbol table, so the program must not be stripped. It would also count the copies that are left of
# functions which were inlined wherever they are called, so the linker drops those.
$(OUT)/passproof-worker: $(OBJECTS)
	$(CXX) $(LINKER) -no-pie -Wl,--gc-sections -o $@ $(OBJECTS) $(call config,--ldflags) \
	    $(call config,--link-static --libs $(TARGETS) mirparser irreader) $(SYSTEM_LIBRARIES)

$(OUT)/worker/%.o: %.cpp $(wildcard *.h) $(OUT)/worker/llvm
	$(CXX) $(FLAGS) '-DEACH_TARGET(X)=$(foreach each,$(TARGETS),X($(each)))' '-DLLC="$(call config,--bindir)/llc"' \
	    '-DSOURCE_FILES="$(OUT)/worker/source-files"' -c -o $@ $<

$(OUT)/passproof-worker: $(ARCHIVES) Makefile
$(OUT)/worker/coverage.o: $(OUT)/worker/source-files

# Weak functions come from headers, and all of LLVM shares them. A pass's maker is listed, as it leads to its file.
$(OUT)/worker/source-files: $(filter %CodeGen.a,$(ARCHIVES)) $(OUT)/worker/llvm
	nm -P --defined-only $(filter %.a,$^) | awk '/:$$/ { print "\n" } $$2 ~ /^[tT]$$/ || $$1 ~ /callDefaultCtor/ { print $$1 }' >$@

# Changes when another LLVM is chosen.
$(OUT)/worker/llvm: FORCE
	@mkdir -p $(@D)
	@echo '$(call config,--version --libdir)' | cmp -s - $@ || echo '$(call config,--version --libdir)' >$@

.PHONY: FORCE
.DELETE_ON_ERROR:
