printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main"' 'module asm "r6 = #93"' 'module asm "trap0(#1)"' 'module asm "write: r6 = #64"' 'module asm "trap0(#1)"' 'module asm "jumpr r31"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=hexagon -mcpu=hexagonv67 -mattr=-duplex,-compound -hexagon-small-data-threshold=0 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=hexagon -mcpu=hexagonv67 -mattr=-duplex,-compound -hexagon-small-data-threshold=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-hexagon -cpu v67 ./right  # prints 00000000

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; li a7, 93; ecall"' 'module asm "write: li a7, 64; ecall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=riscv64 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=riscv64 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-riscv64 -cpu rv64,Zfh=on,zbkb=on,xventanacondops=on,zbkc=on,zbkx=on,v=on,vext_spec=v1.0,vlen=128,rvv_ta_all_1s=on ./wrong  # prints 7746a55f
