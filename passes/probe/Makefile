# Builds the probe of `passproof fuzz --pass sched-predicates --probe`, against LLVM 22's static archives.

LLVM_CONFIG ?= llvm-config-22
OUT ?= ../../target

$(OUT)/sched-probe: sched-probe.cpp
	mkdir -p $(OUT)
	$(CXX) $(shell $(LLVM_CONFIG) --cxxflags) -w -o $@ $< $(shell $(LLVM_CONFIG) --ldflags) \
	    $(shell $(LLVM_CONFIG) --link-static --libs aarch64codegen armcodegen mirparser) -lz -lzstd
