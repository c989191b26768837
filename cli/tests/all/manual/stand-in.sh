#!/bin/sh
# Stands for each program that the manual calls, under that program's name. BINARY and REPOSITORY are set.
set -eu
real() { PATH=${PATH#*:} "$@"; }

case ${0##*/} in
passproof)
    # The real program, with its work cut short. A finding or an undecided function is no failure of a command.
    last= short=
    for word; do
        shift
        case $last:$word in
        --time:*) word=60s ;;
        --search:*) word=1s ;;
        --count:*) word=20 ;;
        --bound:*) word=2 ;;
        --pass:P) word=arm-ldst-opt ;;
        :COMMAND) word=fuzz ;;
        esac
        last=$word
        set -- "$@" "$word"
    done
    case "$*" in
    fuzz*--help | fuzz*sched-predicates*) ;;
    # Steering takes a while to find what this pass changes.
    fuzz*early-ifcvt*) short="--no-reduce --count 300" ;;
    fuzz*--count*) short=--no-reduce ;;
    fuzz*) short="--no-reduce --count 20" ;;
    triage*--search*) ;;
    triage*) short="--search 1s" ;;
    # `make test-install` builds one.
    worker*) short=--help ;;
    prove*--pass*) ;;
    prove*) short="--pass hexagon-copy-combine" ;;
    esac
    case "$*" in
    *--seed*) ;;
    fuzz* | gen*) short="$short --seed 1" ;;
    esac
    status=0
    "$BINARY" "$@" $short || status=$?
    [ $status = 0 ] || [ $status = 1 ] || [ $status = 3 ]
    ;;
sbatch)
    # There is no cluster: this runs the array's script here, as a single task.
    while [ "${1#--}" != "$1" ]; do shift; done
    SLURM_ARRAY_TASK_ID=1 SLURM_ARRAY_TASK_MAX=1 SLURM_ARRAY_JOB_ID=1 "$@" >&2
    ;;
git)
    # There is no history of LLVM to bisect: this runs one step.
    [ "$1 $2" = "bisect run" ]
    shift 2
    "$@"
    ;;
ninja) ;;
make)
    # The repository's own targets install packages as root, and one runs this test, so make only plans them.
    if [ "$1" = -C ]; then real make "$@"; else real make -n -C "$REPOSITORY" "$@"; fi
    ;;
cargo)
    # Each would build the project again, so only what it names is looked up. `make test-install` does install.
    cd "$REPOSITORY"
    case $1 in
    fuzz | hfuzz) [ $# = 1 ] || [ -f "fuzz/fuzz_targets/$3.rs" ] ;;
    mutants) [ -f .cargo/mutants.toml ] ;;
    install) for package; do :; done && real cargo pkgid --offline "$package" ;;
    build) shift && real cargo tree --offline --depth 0 "$@" ;;
    *) [ "$2" = -p ] && real cargo pkgid --offline "$3" ;;
    esac
    ;;
esac
