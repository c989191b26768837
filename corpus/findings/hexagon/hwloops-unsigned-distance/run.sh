${LLC:-llc} -mtriple=hexagon -hexagon-small-data-threshold=0 -O0 -global-isel=0 -filetype=obj driver.ll -o driver.o

${LLC:-llc} -mtriple=hexagon -hexagon-small-data-threshold=0 -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-hexagon -cpu v67 ./right  # prints 0002b3fb

${LLC:-llc} -mtriple=hexagon -hexagon-small-data-threshold=0 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-hexagon -cpu v67 ./wrong  # prints 00000003
