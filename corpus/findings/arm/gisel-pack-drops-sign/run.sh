${LLC:-llc} -mtriple=armv7a -O0 -global-isel=0 -filetype=obj driver.ll -o driver.o

${LLC:-llc} -mtriple=armv7a -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-arm -cpu max ./right  # prints ffffffff

${LLC:-llc} -mtriple=armv7a -global-isel -global-isel-abort=0 -O0 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-arm -cpu max ./wrong  # prints 0000ffff
