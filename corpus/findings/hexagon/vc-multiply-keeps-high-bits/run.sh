printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main"' 'module asm "r6 = #93"' 'module asm "trap0(#1)"' 'module asm "write: r6 = #64"' 'module asm "trap0(#1)"' 'module asm "jumpr r31"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=hexagon -mattr=+hvx-length128b -hexagon-small-data-threshold=0 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=hexagon -mattr=+hvx-length128b -hexagon-small-data-threshold=0 -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-hexagon -cpu v67 ./right  # prints 00001b8b

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main"' 'module asm "r6 = #93"' 'module asm "trap0(#1)"' 'module asm "write: r6 = #64"' 'module asm "trap0(#1)"' 'module asm "jumpr r31"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=hexagon -mattr=+hvx-length128b -hexagon-small-data-threshold=0 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=hexagon -mattr=+hvx-length128b -hexagon-small-data-threshold=0 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-hexagon -cpu v67 ./wrong  # prints 7d351b8b
