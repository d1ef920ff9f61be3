# shellcheck shell=bash
# Objects for Windows, read back beside their twins for Linux.

hosts=({x86_64,aarch64}-{pc-windows-msvc,w64-mingw32})
records='[.images[] | del(.file, .location, .offset)]'

# kbundle must write the same images for each Windows host as for Linux, and find nothing wrong.
has_twins() { # a command and its arguments
    kbundle "$@" -o twin.o 2>err
    query "$records" show twin.o >expected
    for host in "${hosts[@]}"; do
        mkdir -p "$host"
        kbundle "$@" --host "$host" -o "$host/k.obj" 2>err
        query "$records" show "$host/k.obj" | cmp - expected
        finds 0 "" "$host/k.obj"
    done
    for architecture in x86_64 aarch64; do cmp "$architecture"-*/k.obj; done
}

test_sycl_objects_have_the_records_of_their_twins() {
    has_twins bundle --spec "$SAMPLES/saxpy.json"
    same "$(od -An -tx1 -N2 "${hosts[0]}/k.obj")" " 64 86"
    same "$(od -An -tx1 -N2 "${hosts[2]}/k.obj")" " 64 aa"
    has_twins link "$FIXTURES/intel-wrapped.obj" --compress
}

test_embedded_containers_have_the_records_of_their_twins() {
    has_twins bundle "$SAMPLES"/*.hsaco --embed code
    has_twins bundle "$SAMPLES"/*.hsaco --embed a_long_name --emit offload-binary
    for pair in offload-bundle:v4.hsaco cuda-fatbin:sm_80.cubin; do
        kbundle bundle "$FIXTURES/${pair#*:}" --embed code --emit "${pair%:*}" --host "${hosts[0]}" -o x.obj
        holds x.obj "$FIXTURES/${pair#*:}"
        finds 0 "" x.obj
    done
}

test_hip_objects_have_the_records_of_their_twins() {
    has_twins link "$FIXTURES"/hip{22-compressed.hipfb,19-compressed.o} --emit hip-object
}

# The count in a section's header ends at 65,534. One image needs 27 pointers beside its entries.
test_relocations_around_the_limit_of_the_header() {
    for count in 65500 65507 65508 65509 65520; do
        seq -f k%g $count >many.sym
        kbundle bundle "$SAMPLES/saxpy.spv" --entries many.sym --host "${hosts[0]}" -o x.obj 2>err
        same "$(query '.images[0].entries[-1]' show x.obj)" "\"k$count\""
        od -An -tu2 -j $((20 + 2 * 40 + 32)) -N2 x.obj
    done >counts
    same "$(xargs <counts)" "65527 65534 65535 65535 65535"
}

test_the_host_decides_and_not_the_ending() {
    kbundle bundle "$SAMPLES/saxpy.spv" -o k.obj 2>err
    has err "k.obj is an ELF object for this machine"
    kbundle bundle "$SAMPLES/saxpy.spv" -o k.o
    cmp k.obj k.o
    kbundle bundle "$SAMPLES/saxpy.spv" --host x86_64-linux-gnu -o k.obj 2>err
    is_empty err
}

test_what_cannot_be_coff() {
    for host in i686-w64-mingw32 arm64ec-pc-windows-msvc x86_64-pc-cygwin x86_64-pc-windows-cygnus arm64-apple-darwin; do
        refuses "cannot write an object for the host '$host'" bundle "$SAMPLES/saxpy.spv" --host $host -o x.obj
    done
    refuses "cannot be written" bundle "$SAMPLES/gfx90a.hsaco" --emit openmp-object \
        --host "${hosts[0]}" -o x.obj
    truncate -s 4G huge
    refuses "COFF cannot reach beyond 4 GiB" bundle huge --format native --emit offload-binary --embed k \
        --host "${hosts[0]}" -o x.obj
    [ ! -e x.obj ]
    truncate -s 2G huge
    exits 2 kbundle bundle huge --format native --emit offload-binary --embed k --host "${hosts[0]}" -o /dev/full
    has err "exceeds 2 GiB"
}
