# shellcheck shell=bash
# Installing from the source tree, the tarball, a clone and the Debian package.
# shellcheck source=tests/support/installed.sh
. "$ROOT/tests/support/installed.sh"

# The main job, and a C and a C++ program, with what is under the given prefix alone.
works_from() {
    use_prefix "$1"
    same "$(command -v kbundle)" "$1/bin/kbundle"
    cp -r "$SAMPLES" samples
    kbundle bundle --spec samples/saxpy.json --compress -o x.kb
    finds 0 "" x.kb
    holds x.kb samples/{saxpy.spv,saxpy.bc,gfx90a.hsaco,gfx1100.hsaco}

    local flags="--define-variable=prefix='${1// /\\ }' --cflags --libs"
    kbundle bundle samples/gfx90a.hsaco --embed kernels -o kernels.o
    with_flags "$flags" cc -std=c11 -Wall -Wextra -Wpedantic -Werror samples/pick_image.c -o c
    with_flags "$flags" c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror samples/cmake/list_embedded.cpp kernels.o -o cxx
    with_flags "${flags% --libs}" cc -DKBUNDLE_LOADER_ZSTD "$ROOT/tests/support/load_image.c" -lzstd -o load
    ./load x.kb - gfx1100 | cmp - samples/gfx1100.hsaco
    export LD_LIBRARY_PATH=${PKG_CONFIG_PATH%/*}
    ldd c cxx >libraries
    same "$(grep -cF "libkbundle.so.0 => $LD_LIBRARY_PATH/" libraries)" 2
    same "$(./c x.kb gfx1100)" "gfx1100 runs image 3: $(size_of samples/gfx1100.hsaco) bytes of amdgpu for gfx1100"
    same "$(./cxx)" "gfx90a: $(size_of samples/gfx90a.hsaco) bytes of amdgpu"
}

# Without git, so that files which are not yet committed are tested too.
unpack_tarball() {
    GIT_DIR=/nonexistent make_here dist BUILD="$PWD" >out
    tar -xf "kbundle-$VERSION.tar.gz"
}

# The tree under test need not be a checkout itself.
clone_tarball() {
    unpack_tarball
    local git=(git -C "kbundle-$VERSION" -c user.name=test -c user.email=test@example.invalid)
    "${git[@]}" init -q
    "${git[@]}" add --all --force
    GIT_COMMITTER_DATE="@$(stat -c %Y "kbundle-$VERSION/Makefile") +0000" "${git[@]}" commit -q --no-gpg-sign -m all
    (umask 077 && git clone -q "kbundle-$VERSION" "$1")
}

test_staged_install_and_uninstall() {
    local stage="$PWD/it's a stage" prefix='/opt/a b&c'
    mkdir -p "$stage$prefix/share/kbundle"
    echo mine >"$stage$prefix/share/kbundle/notes"
    (umask 077 && make_here install DESTDIR="$stage" PREFIX="$prefix/" LIBDIR=lib64 >listed)
    same "$(sort listed)" "$(find "$stage" ! -type d ! -name notes | sort)"
    (cd "$stage$prefix" && ls bin/kbundle include/kbundle{,_loader}.h lib64/libkbundle.{a,so,so.0} share/man/man1/kbundle.1 \
        share/kbundle/{spec,policy}.schema.json share/doc/kbundle/install.md) >out
    find "$stage" -mindepth 4 \( ! -perm -444 -o -xtype l -o -lname '/*' \) >unusable
    is_empty unusable
    exits 1 grep -rlF "$stage" "$stage"
    export PKG_CONFIG_PATH=$stage$prefix/lib64/pkgconfig
    same "$(with_flags "--cflags --libs" printf '%s\n')" "-I$prefix/include"$'\n'"-L$prefix/lib64"$'\n-lkbundle'
    same "$(pkg-config --modversion kbundle)" "$VERSION"

    make_here uninstall DESTDIR="$stage" PREFIX="$prefix" LIBDIR="$prefix/lib64" BUILD="$PWD/unbuilt"
    same "$(find "$stage" ! -type d)" "$stage$prefix/share/kbundle/notes"
    same "$(find "$stage" -name kbundle)" "$stage$prefix/share/kbundle"
    [ ! -e unbuilt ]
    exits 2 make_here install DESTDIR="$PWD/" PREFIX=relative
    has err "PREFIX must be an absolute path"
}

# Prints the names by which a page's headings can be linked.
# shellcheck disable=SC2016 # the backquotes are Markdown's
anchors_of() {
    sed -n '/^```/,/^```/d; s/^##* //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

test_installed_pages_have_no_dead_link() {
    install_here
    local directory=$prefix/share/doc/kbundle page link target
    has "$directory/install.md" "\`samples/cmake\` (in the source tree)"
    (cd "$directory" && grep -Po '\]\(\K(?!https?:)[^)]+' ./*.md) >links
    has links "install.md:writing.md#depfiles"
    while IFS=: read -r page link; do
        target=${link%%#*}
        target=$directory/${target:-$page}
        [ -e "$target" ] || fail "$page links to $link, which is not installed"
        [[ $link != *#* ]] || grep -qxF -- "${link#*#}" <(anchors_of "$target") ||
            fail "$page links to $link, which has no such heading"
    done <links
}

test_drop_in_tools_are_installed() {
    need cmake
    install_here
    mv "$prefix" moved
    use_prefix "$PWD/moved"
    local directory=$PWD/moved/libexec/kbundle
    same "$(pkg-config --define-prefix --variable=compatdir kbundle)" "$directory"
    cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.21)
project(x NONE)
find_package(kbundle REQUIRED)
file(WRITE answer "${kbundle_COMPAT_DIR}")
CMAKE
    cmake -B build >out
    same "$(<answer)" "$directory"
    kbundle bundle "$SAMPLES/gfx90a.hsaco" -o x.hipfb
    "$directory/clang-offload-bundler" -type=o -list -input=x.hipfb >out
    has out hipv4-amdgcn-amd-amdhsa--gfx90a
}

test_static_library_links() {
    install_here
    rm "$prefix"/lib/*.so*
    with_flags "--static --cflags --libs" cc "$SAMPLES/pick_image.c" -o static
    ./static "$SAMPLES/gfx90a.hsaco" gfx90a >out
    has out "gfx90a runs image 0"
}

test_a_program_that_cannot_run_here() {
    exits 2 make_here install PREFIX="$PWD/usr" KBUNDLE_FOR_BUILD=false
    has err "set KBUNDLE_FOR_BUILD"
    [ ! -e usr ]
    make_here install PREFIX="$PWD/usr" KBUNDLE_FOR_BUILD= >out
    has out bin/kbundle
    lacks out kbundle.1
    make_here install PREFIX="$PWD/usr" KBUNDLE_FOR_BUILD="env $BUILD/kbundle" >out
    has usr/share/man/man1/kbundle.1 ".SS bundle"
}

test_from_the_tarball_with_own_flags() {
    need c++ clang
    unpack_tarball
    make -s -C "kbundle-$VERSION" install PREFIX="$PWD/my prefix" CC=clang \
        CFLAGS='-O0 -frecord-gcc-switches -DMARK' LDFLAGS=-Wl,-z,now >out
    rm -r "kbundle-$VERSION"
    for file in "my prefix"/{bin/kbundle,lib/libkbundle.so}; do
        readelf -d -p .comment -p .GCC.command.line "$file" >facts
        has facts "clang version"
        has facts MARK
        has facts BIND_NOW
    done
    works_from "$PWD/my prefix"
}

test_from_a_clone() {
    need c++ git
    clone_tarball "a clone"
    make -s -C "a clone" install PREFIX="$PWD/usr" CFLAGS=-O0 >out
    cmp {usr/bin,"a clone/build"}/kbundle
    git -C "a clone" status --porcelain >changes
    is_empty changes
    rm -rf "a clone" "kbundle-$VERSION"
    works_from "$PWD/usr"
}

test_the_tarball_is_reproducible() {
    need git
    clone_tarball clone
    echo untracked >clone/src/notes
    touch -d yesterday clone/README.md
    TZ=Asia/Tokyo make -s -C clone dist >out
    cmp {.,clone/build}/"kbundle-$VERSION.tar.gz"
    rm -rf "kbundle-$VERSION/.git"
    make -s -C "kbundle-$VERSION" dist >out
    cmp {.,"kbundle-$VERSION/build"}/"kbundle-$VERSION.tar.gz"
    SOURCE_DATE_EPOCH=86400 make -s -C clone dist >out
    same "$(tar --utc -tvf clone/build/*.tar.gz | awk '{ print $2, $4 }' | sort -u)" "0/0 1970-01-02"
}

# A copy of the tree with what has been built, but for one object, which is compiled there.
copy_with_objects() {
    cp -a "kbundle-$VERSION" "$1"
    mkdir -p "$1/build/deb"
    cp -r "$BUILD/src" "$1/build/deb"
    rm "$1/build/deb/src/cli/main.o"
}

test_from_the_debian_package() {
    need c++ cmake dpkg-shlibdeps eu-elflint setpriv
    unpack_tarball
    copy_with_objects one
    make -s -C one deb >out
    local package=(one/build/kbundle_"$VERSION"_*.deb) as_user=()

    # Elsewhere, later, and not as root.
    copy_with_objects two
    if [ "$(id -u)" = 0 ]; then
        chmod a+x .
        chown -R nobody two
        as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups env {HOME,TMPDIR}"=$PWD/two")
        "${as_user[@]}" test -w "$PWD/two" || as_user=() # TMPDIR is private
    fi
    (umask 077 && "${as_user[@]}" make -s -C two deb >out)
    cmp "${package[0]}" two/build/*.deb
    same "$(dpkg-deb -c "${package[0]}" | awk '{ print $2 }' | sort -u)" root/root

    # Depends names the packages of exactly the libraries that are linked, and they suit it.
    dpkg-deb -f "${package[0]}" Depends >depends
    same "$(tr ',' '\n' <depends | awk '{ print $1 }' | sort -u)" \
        "$(readelf -d one/build/deb/{kbundle,libkbundle.so} | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' |
            xargs -I '{}' dpkg -S "*/$(cc -print-multiarch)/{}" | cut -d : -f 1 | sort -u)"
    printf 'Source: x\nBuild-Depends: %s\n' "$(<depends)" >control
    dpkg-checkbuilddeps -I control
    dpkg-deb -f "${package[0]}" Recommends >recommends
    has recommends libarchive13

    # A root of its own has none of those packages.
    local dpkg=(env PATH="$PATH:/usr/sbin:/sbin" dpkg --root="$PWD/root" --log=/dev/null '--force-not-root,depends')
    mkdir -p root/var/lib/dpkg
    "${dpkg[@]}" --install "${package[0]}" >out 2>err
    "${dpkg[@]}" --verify kbundle >changed
    is_empty changed
    eu-elflint --gnu-ld --quiet root/usr/{bin/kbundle,lib/*/libkbundle.so}
    rm -rf one two
    ls root/usr/share/{man/man1/kbundle.1.gz,zsh/vendor-completions/_kbundle} >out
    works_from "$PWD/root/usr"
    cmake -S samples/cmake -B build >out
    cmake --build build --target fat_binary >out
    holds build/saxpy.hipfb samples/{gfx90a,gfx1100}.hsaco
    "${dpkg[@]}" --purge kbundle >out
    [ ! -e root/usr ]
}
