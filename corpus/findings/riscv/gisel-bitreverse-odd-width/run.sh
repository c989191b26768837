${LLC:-llc} -mtriple=riscv64 -mcpu=sifive-u74 -O0 -global-isel=0 -filetype=obj driver.ll -o driver.o

${LLC:-llc} -mtriple=riscv64 -mcpu=sifive-u74 -O0 -global-isel=0 -filetype=obj from-ir.ll -o right.o
${LLD:-ld.lld} driver.o right.o -o right
qemu-riscv64 -cpu rv64,Zfh=on,zbkb=on,xventanacondops=on ./right  # prints 00010000

${LLC:-llc} -mtriple=riscv64 -mcpu=sifive-u74 -global-isel -global-isel-abort=0 -filetype=obj from-ir.ll -o wrong.o
${LLD:-ld.lld} driver.o wrong.o -o wrong
qemu-riscv64 -cpu rv64,Zfh=on,zbkb=on,xventanacondops=on ./wrong  # prints 00000000
