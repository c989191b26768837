printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main"' 'module asm "r6 = #93"' 'module asm "trap0(#1)"' 'module asm "write: r6 = #64"' 'module asm "trap0(#1)"' 'module asm "jumpr r31"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=hexagon -mcpu=hexagonv67 -mattr=-duplex,-compound -hexagon-small-data-threshold=0 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=hexagon -mcpu=hexagonv67 -mattr=-duplex,-compound -hexagon-small-data-threshold=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-hexagon -cpu v67 ./right  # prints 0000ffff

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: bl main; mov x8, #93; svc 0"' 'module asm "write: mov x8, #64; svc 0; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=aarch64 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=aarch64 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-aarch64 -cpu max,sve=off,sme=off,sve=on ./wrong  # prints 00000000
