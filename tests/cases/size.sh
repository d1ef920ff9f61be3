# shellcheck shell=bash
# How size accounts for the whole file.

# Prints the parts that are not empty, once it is clear that they add up.
parts() {
    exits "$1" kbundle size --json "${@:2}"
    same "$(jq '.parts | add' out)" "$(size_of "$2")"
    jq -c '.parts | with_entries(select(.value > 0))' out
}

# Makes x.o, with a bundle, 1000 bytes of code and 100,000 of data that nothing explains.
host_object() {
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco -o x.hipfb
    as -o x.o <<ASM
.text; .fill 1000, 1, 1
.section .hip_fatbin, "a"; .incbin "x.hipfb"; .zero 50
.section .secret, "a"; .fill 100000, 1, 2
.section .debug_info; .fill 20000, 1, 3
.bss; .zero 500000
ASM
    code=$(cat "$SAMPLES"/gfx{90a,1100}.hsaco | wc -c)
}

test_the_parts_of_every_fixture_add_up() {
    for file in "$FIXTURES"/*.{o,bc,i,hipfb,offload,fatbin,kpack,intel} "$ROOT"/tests/golden/*.{o,kb}; do
        parts 0 "$file" >/dev/null
        same "$(jq '[.parts.device_code == .stored_size, .parts.unselected_code] | @text' -r out)" "[true,0]"
    done
    same "$(parts 0 "$SAMPLES/saxpy.spv")" "{\"device_code\":$(size_of "$SAMPLES/saxpy.spv")}"
    same "$(parts 0 "$FIXTURES/hip22-embedded.bc" | jq -c keys)" '["containers","device_code","host_code"]'
}

test_the_parts_of_a_host() {
    host_object
    same "$(parts 0 x.o | jq -c '[.device_code, .containers, .host_code, .other_data, .padding < 32]')" \
        "[$code,$(($(size_of x.hipfb) + 50 - code)),1000,100000,true]"
    same "$(jq -c '[.large_sections[][]]' out)" '[".secret","other_data",100000,".debug_info","tables",20000]'
    exits 0 kbundle size x.o
    grep -A1 ' other data$' out | grep -q '97.7 KiB .* in .secret$'
    seq 10000 | tee tail >>x.o
    parts 0 x.o >/dev/null
    same "$(jq '.large_sections[] | select(.name == "(no section)").size' out)" "$(size_of tail)"
}

test_the_parts_of_an_archive() {
    host_object
    cp x.o y.o
    seq 10000 >notes
    ar rc x.a x.o y.o notes
    same "$(parts 0 x.a | jq -c '[.device_code, .host_code, .other_data]')" \
        "[$((2 * code)),2000,$((200000 + $(size_of notes)))]"
    same "$(jq -c '[.large_sections[] | select(.part == "other_data").name]' out)" '[".secret","notes"]'
    ar rcT thin.a x.o
    same "$(parts 0 thin.a | jq -c keys)" '["tables"]'
}

test_a_selector_splits_the_device_code() {
    host_object
    same "$(parts 0 x.o --target gfx90a | jq -c '[.device_code, .unselected_code, .other_data]')" \
        "[$(size_of "$SAMPLES/gfx90a.hsaco"),$(size_of "$SAMPLES/gfx1100.hsaco"),100000]"
    kbundle bundle "$SAMPLES"/gfx{90a,1100}.hsaco --compress -o x.hipfb
    same "$(parts 0 x.hipfb --index 1 | jq -c '[.unselected_code, .device_code]')" \
        "$(query '[.images[].stored_size]' list x.hipfb)"
    exits 1 kbundle size x.o --target gfx803
    is_empty out
}

test_embedded_code_is_device_code() {
    as -o x.o <<<".section .rodata; .fill 5000, 1, 1; .balign 8; .incbin \"$FIXTURES/plain.fatbin\""
    same "$(parts 0 x.o --scan | jq -c '[.device_code + .containers, .other_data]')" \
        "[$(size_of "$FIXTURES/plain.fatbin"),5000]"
}

test_a_file_without_device_code_has_parts_too() {
    as -o x.o <<<'.section .rodata; .fill 5000, 1, 1'
    same "$(parts 1 x.o | jq .other_data)" 5000
    has err "no device code"
    seq 100 >text
    refuses "neither a container" size text
    is_empty out
}

test_what_cannot_be_read_is_other_data() {
    host_object
    cat x.hipfb <(seq 10000) >x
    same "$(parts 2 x | jq -c '[.device_code, .other_data]')" "[$code,$(seq 10000 | wc -c)]"
}
