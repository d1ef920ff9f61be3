# Run with `cmake -P` after kbundle: turns ${work}/kbundle.d into ${work}/cmake.d.
#
# CMake rewrites a depfile for its generator, and on the way loses the escapes of "#", "$" and ":".
# So cmake.d names a numbered symbolic link in place of each input. Make and Ninja follow the link
# when they ask for a file's time.
cmake_minimum_required(VERSION 3.21...3.25)

# kbundle refuses "=" and ";" in these paths, which leaves them free to serve as marks.
function(unescape path result)
  string(REPLACE "=(" "[" path "${path}")
  string(REPLACE "=)" "]" path "${path}")
  string(REPLACE "$$" "$" path "${path}")
  # Before an escaped character, backslashes count in pairs.
  string(REGEX REPLACE [[\\([ #:])]] [[=\1]] path "${path}")
  while(path MATCHES [[\\\\=]])
    string(REPLACE [[\\=]] [[=\]] path "${path}")
  endwhile()
  string(REPLACE "=" "" path "${path}")
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

function(escape path result)
  string(REGEX REPLACE "([ #])" [[\\\1]] path "${path}")
  string(REPLACE "$" "$$" path "${path}")
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# The target and each input have a line of their own. Brackets would keep a list from splitting.
file(READ "${work}/kbundle.d" rule)
string(REGEX REPLACE "\n$" "" rule "${rule}")
string(REGEX MATCH "^[^\n]*:" text "${rule}")
string(REPLACE [[\%]] "%" text "${text}")
string(REPLACE "[" "=(" rule "${rule}")
string(REPLACE "]" "=)" rule "${rule}")
string(REPLACE " \\\n  " ";" inputs "${rule}")
list(POP_FRONT inputs)

# Ninja knows a target inside its directory by the relative path.
if(ninja_directory)
  escape("${ninja_directory}/" prefix)
  string(REPLACE "${prefix}" "" text "${text}")
endif()

escape("${work}" escaped_work)
set(number 0)
foreach(path IN LISTS inputs)
  unescape("${path}" path)
  cmake_path(ABSOLUTE_PATH path)
  file(CREATE_LINK "${path}" "${work}/${number}" SYMBOLIC)
  string(APPEND text " \\\n  ${escaped_work}/${number}")
  math(EXPR number "${number} + 1")
endforeach()

# CMake's makefiles never forget an input, so links that are left over must still lead somewhere.
while(IS_SYMLINK "${work}/${number}")
  file(CREATE_LINK 0 "${work}/${number}" SYMBOLIC)
  math(EXPR number "${number} + 1")
endwhile()
file(WRITE "${work}/cmake.d" "${text}\n")
