# shellcheck shell=bash
# Each command that uses threads. `make sanitize-threads` runs these under ThreadSanitizer.

# With eight threads, the command must give the status, text and files that it gives with one.
agrees() {
    for jobs in 1 8; do
        mkdir made
        exits "$1" kbundle "${@:2}" -j $jobs
        mv out err made
        rm -rf $jobs && mv made $jobs
    done
    diff -r 1 8
}

# Many images, which share blobs, prefixes and compressed units.
set_up() {
    for bundle in $(seq 6); do
        for file in "$FIXTURES"/{v[3-6].hsaco,kernels.{spv,bc},sm_80.cubin}; do
            echo "--image '$file' --bundle $bundle"
        done
    done >images
    kbundle bundle @images --compress -o x.kb
    ar qcS all.a x.kb "$FIXTURES"/{hip*.{o,hipfb},*.fatbin,intel-wrapped.o}
}

test_writing() {
    set_up
    agrees 0 bundle @images --compress -o made/x.kb
    for output in x.o x.hipfb; do
        agrees 0 bundle "$FIXTURES"/v[2346].hsaco "$SAMPLES/gfx1100.hsaco" --compress -o made/$output
    done
    agrees 0 unbundle all.a -o made/parts
    agrees 0 link x.kb "$FIXTURES/hip19-compressed.o" --compress -o made/x.kb
    agrees 0 prune all.a --drop gfx1030,gfx11-generic --compress -o made/all.a
}

test_reading() {
    set_up
    agrees 0 list all.a --digests
    agrees 0 list all.a --kernel 's*'
    agrees 0 show all.a --json
    agrees 0 kernels all.a
    agrees 0 size all.a --by content
    agrees 1 verify all.a "$ROOT/tests/golden" # It has faulty files too.
    agrees 1 diff all.a x.kb
    agrees 1 report all.a "$ROOT/tests/golden" -o made/report.html
}

test_damage_that_many_images_share() {
    set_up
    flip x.kb $(($(od -An -tu8 -j24 -N8 x.kb) + 100))
    agrees 1 verify x.kb
    agrees 2 unbundle x.kb -o made/parts
}
