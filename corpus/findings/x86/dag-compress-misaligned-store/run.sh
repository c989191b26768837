printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; movl %eax, %edi; movl $60, %eax; syscall"' 'module asm "write: movl $1, %eax; syscall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
./right  # prints 000000ff

printf '%s\n' 'module asm ".text"' 'module asm ".globl _start; .globl write"' 'module asm "_start: call main; movl %eax, %edi; movl $60, %eax; syscall"' 'module asm "write: movl $1, %eax; syscall; ret"' |
  cat driver.ll - | ${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -O0 -global-isel=0 -filetype=obj - -o driver.o
${LLC:-llc} -mtriple=x86_64-linux-gnu -mcpu=haswell -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
./wrong  # crashes, or does not end
