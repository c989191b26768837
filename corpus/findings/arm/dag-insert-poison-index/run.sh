printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; movl %eax, %edi; movl $60, %eax; syscall"' 'module asm "write: movl $1, %eax; syscall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
./right  # prints 00000000

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm ".type _start, %function; .type write, %function"' 'module asm "_start: bl main; movs r7, #1; svc 0"' 'module asm "write: push {r7, lr}; movs r7, #4; svc 0; pop {r7, pc}"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=thumbv8a -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=thumbv8a -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-arm -cpu max ./wrong  # crashes, or does not end
