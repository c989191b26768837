${LLC:-llc} -mtriple=aarch64 -O0 -global-isel=0 -filetype=obj driver.ll -o driver.o

${LLC:-llc} -mtriple=aarch64 -O2 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-aarch64 -cpu max,sve=off,sme=off ./right  # prints ffffffff ffffffff

${LLC:-llc} -mtriple=aarch64 -O0 -global-isel=0 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-aarch64 -cpu max,sve=off,sme=off ./wrong  # prints 00000000 ffffffff
