printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; movl %eax, %edi; movl $60, %eax; syscall"' 'module asm "write: movl $1, %eax; syscall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=x86_64 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=x86_64 -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
./right  # prints 80000000

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; movl %eax, %edi; movl $60, %eax; syscall"' 'module asm "write: movl $1, %eax; syscall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=x86_64 -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=x86_64 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
./wrong  # prints 00000000
