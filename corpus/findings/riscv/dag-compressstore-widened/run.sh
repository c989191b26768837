printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; movl %eax, %edi; movl $60, %eax; syscall"' 'module asm "write: movl $1, %eax; syscall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
./right  # prints 00000000

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; li a7, 93; ecall"' 'module asm "write: li a7, 64; ecall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=riscv64 -mcpu=generic-rv64 -mattr=+v -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=riscv64 -mcpu=generic-rv64 -mattr=+v -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-riscv64 -cpu rv64,Zfh=on,zbkb=on,xventanacondops=on,zbkc=on,zbkx=on,v=on,vext_spec=v1.0,vlen=128,rvv_ta_all_1s=on ./wrong  # prints 00000037
