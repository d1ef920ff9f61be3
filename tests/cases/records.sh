# shellcheck shell=bash
# The compilation record and the coherence profile.

with() { # option, JSON, further arguments
    echo "$2" >record.json
    kbundle bundle "$SAMPLES/saxpy.spv" "$1" record.json -o x.kb "${@:3}"
    query ".images[0].${1#--}" show x.kb
}

rejects() {
    echo "$3" >record.json
    refuses "$1" bundle "$SAMPLES/saxpy.spv" "$2" record.json -o x.kb
    has err "record.json: line 1, column"
}

test_times_are_kept_as_utc() {
    while read -r given expected; do
        same "$(with --compilation "{\"time\": \"$given\"}")" "{\"time\":\"$expected\"}"
    done <<'TIMES'
2025-01-31T14:05:00Z 2025-01-31T14:05:00Z
2024-03-01T01:30:00+05:30 2024-02-29T20:00:00Z
2025-12-31T23:00:00.1234500-0800 2026-01-01T07:00:00.12345Z
20250131T1405+01 2025-01-31T13:05:00Z
0001-01-01T00:00:00+00:00 0001-01-01T00:00:00Z
TIMES
    for given in 2025-01-31T14:05:00 2025-02-29T00:00:00Z 2025-13-01T00:00:00Z 2025-01-31 01/02/2025; do
        rejects "ISO 8601 time with its offset" --compilation "{\"time\": \"$given\"}"
    done
}

test_the_time_never_comes_from_the_clock() {
    same "$(with --compilation '{"optimization_level": "O1"}')" '{"optimization_level":"O1"}'
    kbundle unbundle x.kb -o parts >out
    export SOURCE_DATE_EPOCH=86400
    kbundle bundle --spec parts/bundle.json -o again.kb
    cmp x.kb again.kb
    same "$(with --compilation '{}')" '{"time":"1970-01-02T00:00:00Z"}'
    same "$(with --compilation '{"time": "2000-01-01T00:00:00Z"}')" '{"time":"2000-01-01T00:00:00Z"}'
    SOURCE_DATE_EPOCH=soon refuses "SOURCE_DATE_EPOCH" bundle "$SAMPLES/saxpy.spv" --compilation record.json -o x.kb
}

test_warnings_come_from_a_log() {
    printf '%s\r\n' 'make: building warnings.o' $'\e[1ma.cl:3:5: \e[0;1;35mwarning: \e[0munused x' \
        '    3 |  puts(" warning: no");' 'a.cl:1:1: note: here' 'b.cu(7): warning #177-D: never used' \
        'ptxas warning : spills' '3 warnings generated.' >log
    same "$(with --compilation '{"warnings": ["given"]}' --warnings log)" \
        '{"warnings":["given","a.cl:3:5: warning: unused x","b.cu(7): warning #177-D: never used","ptxas warning : spills"]}'
}

test_dotnet_forms() {
    same "$(with --compilation '{"CompilationTime": "2025-06-01T12:00:00.5000000+02:00", "OptimizationLevel": "Aggressive", "Options": {"fast": true, "n": [1, -2.5]}, "warnings": []}')" \
        '{"time":"2025-06-01T10:00:00.5Z","optimization_level":"O3","options":{"fast":true,"n":[1,-2.5]},"warnings":[]}'
    same "$(with --coherence '{"TotalBuffersTracked": 0, "TotalTrackedBuffers": 9, "coherenceHits": 3, "CoherenceMisses": 1, "TotalSyncOperations": 4, "SynchronizationOperations": 0, "LazySyncOperations": 1, "TotalSyncTime": "1.00:00:01.5000000", "CoherenceEfficiency": 0.9, "CoherenceHitRate": 0.1, "AverageSyncTime": "00:00:07"}')" \
        '{"total_buffers_tracked":9,"coherence_hits":3,"coherence_misses":1,"total_sync_operations":4,"lazy_sync_operations":1,"total_sync_time_ns":86401500000000,"coherence_efficiency":0.9,"coherence_hit_rate":0.75,"lazy_sync_ratio":0.25,"average_sync_time_ns":21600375000000}'
    rejects "must be one of the names" --compilation '{"OptimizationLevel": 2}'
    rejects "but its twin" --coherence '{"TotalBuffersTracked": 1, "TotalTrackedBuffers": 2}'
    rejects "time span" --coherence '{"TotalSyncTime": "90 ms"}'
    rejects "are the same key" --coherence '{"coherence_hits": 1, "CoherenceHits": 1}'
    rejects 'unknown key "hits"' --coherence '{"hits": 1}'
    rejects "whole number" --coherence '{"coherence_hits": -1}'
    rejects "from 0 to 1" --coherence '{"coherence_efficiency": 87}'
}

test_counters_are_exact_and_ratios_safe() {
    same "$(with --coherence '{}')" '{"coherence_hit_rate":0,"lazy_sync_ratio":0,"average_sync_time_ns":0}'
    with --coherence '{"total_accesses": 9007199254740993.0}' >out
    exits 0 kbundle show x.kb --json
    has out '"total_accesses": 9007199254740993'
}

test_counters_that_contradict_each_other() {
    while read -r status rules counters; do
        with --coherence "$counters" >out
        finds "$status" "${rules#-}" x.kb
    done <<'CASES'
0 - {"total_accesses": 5, "read_operations": 3, "write_operations": 2, "coherence_hits": 1, "coherence_misses": 1}
1 coherence {"total_accesses": 4, "read_operations": 3, "write_operations": 2}
0 coherence {"total_accesses": 6, "read_operations": 3, "write_operations": 2}
1 coherence {"total_accesses": 4, "coherence_hits": 18446744073709551615, "coherence_misses": 2}
1 coherence {"total_buffers_tracked": 1, "coherent_buffers": 2}
1 coherence {"total_sync_operations": 1, "lazy_sync_operations": 1, "eager_sync_operations": 1}
1 coherence {"total_sync_operations": 0, "total_sync_time_ns": 1}
0 - {"coherent_buffers": 2}
CASES
}

test_records_survive_linking_and_unbundling() {
    echo '{"coherence_hits": 7}' >coherence.json
    kbundle bundle --spec "$SAMPLES/saxpy.json" --coherence coherence.json -o x.o 2>err
    cc "$ROOT/tests/support/sycl_stub.c" x.o -s -o app
    ./app >out
    kbundle unbundle app -o parts >out
    kbundle bundle --spec parts/bundle.json -o x.kb
    same "$(query '.images[0] | [.compilation, .coherence.coherence_hits]' show x.kb)" \
        '[{"time":"2026-01-31T14:05:00Z","optimization_level":"O2"},7]'
    poke app "$(offset_of app '"coherence_hits"')" x
    finds 1 record app
}

test_without_a_record_the_image_speaks() {
    kbundle bundle "$SAMPLES/gfx90a.hsaco" --compile-options '-O1 -DX -Os' -o x.kb
    same "$(query '.images[0].compilation | [.optimization_level, .inferred, (.producer | test("clang version 15"))]' show x.kb)" '["Os",true,true]'
    same "$(query '.images[0].compilation.optimization_level' show "$FIXTURES/intel-wrapped.o")" '"O2"'
}
