${LLC:-llc} -mtriple=x86_64 -O0 -global-isel=0 -filetype=obj driver.ll -o driver.o

${LLC:-llc} -mtriple=x86_64 -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
./right  # prints ba76b858

${LLC:-llc} -mtriple=x86_64 -global-isel -global-isel-abort=0 -O0 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
./wrong  # prints 8bb5f6fe
