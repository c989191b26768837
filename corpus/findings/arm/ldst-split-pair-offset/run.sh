${LLC:-llc} -mtriple=thumbv7m -mcpu=cortex-m3 -O0 -global-isel=0 -filetype=obj driver.ll -o driver.o

${LLC:-llc} -mtriple=thumbv7m -mcpu=cortex-m3 -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-arm -cpu max ./right  # prints 4740cd13 0267fd99 c718e3bd

${LLC:-llc} -mtriple=thumbv7m -mcpu=cortex-m3 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-arm -cpu max ./wrong  # prints 2f04a8e7 40a24c9f c718e3bd
