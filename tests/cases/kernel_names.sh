# shellcheck shell=bash
# The names that people know kernels by.

# Each line has a symbol, and then its demangled name, instance and template.
TABLE=$ROOT/tests/cases/kernel_names.tsv

test_the_forms_of_a_name() {
    local column=2
    cut -f 1 "$TABLE" >symbols
    for form in demangled instance template; do
        confined "$PROGRAMS/kernel_names" $form <symbols | diff <(cut -f $column "$TABLE") -
        column=$((column + 1))
    done
}

test_damaged_names_do_no_harm() {
    cut -f 1 "$TABLE" | confined "$PROGRAMS/kernel_names" damage 500
}

test_a_name_that_is_too_deep_or_long_stays_mangled() {
    {
        echo "_Z1k$(printf 'P%.0s' {1..5000})i"
        echo "_Z1kIX$(printf 'pl%.0s' {1..5000})EEvv"
        echo "_Z1k$(printf 'iiii%.0s' {1..33000})"
    } >symbols
    confined "$PROGRAMS/kernel_names" demangled <symbols >out
    cmp out symbols
}

chosen() {
    query '[.kernels[].name] | sort | join(" ")' kernels x.ptx --kernel "$1" | tr -d '"'
}

test_a_glob_matches_any_form() {
    local float=_ZN4blas5scaleIfLi4EEEvPT_ double=_ZN4blas5scaleIdLi4EEEvPT_ array=_Z4copyPA2_i
    printf '.version 8.0\n.target sm_80\n' >x.ptx
    printf '.visible .entry %s() { ret; }\n' $float $double $array plain >>x.ptx
    same "$(chosen '_ZN4blas5scaleIf*')" $float
    same "$(chosen 'void*<double*')" $double
    same "$(chosen 'blas::scale<float, 4>')" $float
    same "$(chosen blas::scale)" "$double $float"
    same "$(chosen 'plain,blas::scale<float, 4>')" "$float plain"
    same "$(chosen 'copy(int (*) [2])')" $array
    exits 1 kbundle kernels x.ptx --kernel scale
    has err "the kernels are blas::scale, copy, plain"
}
