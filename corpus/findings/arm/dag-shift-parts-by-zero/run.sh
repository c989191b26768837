printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: bl main; mov x8, #93; svc 0"' 'module asm "write: mov x8, #64; svc 0; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=aarch64_be-linux-gnu -mcpu=generic -mattr=+v8.5a,+fullfp16,+mte,+cssc -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=aarch64_be-linux-gnu -mcpu=generic -mattr=+v8.5a,+fullfp16,+mte,+cssc -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-aarch64_be -cpu max,sve=off,sme=off,sve=on ./right  # prints 00000000 00000000

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm ".type _start, %function; .type write, %function"' 'module asm "_start: bl main; movs r7, #1; svc 0"' 'module asm "write: push {r7, lr}; movs r7, #4; svc 0; pop {r7, pc}"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=armebv7 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=armebv7 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} --be8 driver.o wrong.o -o wrong
qemu-armeb -cpu max ./wrong  # prints ffffffff ffffffff
