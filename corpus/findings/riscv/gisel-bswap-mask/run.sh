${LLC:-llc} -mtriple=riscv64 -O0 -global-isel=0 -filetype=obj driver.ll -o driver.o

${LLC:-llc} -mtriple=riscv64 -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-riscv64 -cpu rv64,Zfh=on,zbkb=on,xventanacondops=on ./right  # prints f9ffffff ffffffff

${LLC:-llc} -mtriple=riscv64 -global-isel -global-isel-abort=0 -O0 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-riscv64 -cpu rv64,Zfh=on,zbkb=on,xventanacondops=on ./wrong  # prints ffffffff ffffffff
