# kbundle_add_bundle(<name> OUTPUT <file> [SPEC <file>] [IMAGES <file>...] [LINK <file>...]
#                    [EMIT <container>] [EMBED <symbol>] [COMPRESS]
#                    [OPTIONS <word>...] [DEPENDS <file or target>...])
#
# Adds the target <name>, which runs `kbundle bundle` whenever a file that it read has changed.
# With LINK, whose inputs may be containers, objects and archives, it runs `kbundle link` instead.
# Inputs start from the current source directory, and OUTPUT from the current binary directory.
# If OUTPUT ends in .o, linking <name> links that object.

cmake_policy(PUSH)
cmake_policy(VERSION 3.21...3.25)

# Gives an input's absolute path. As in add_custom_command(), a file that the source directory
# does not have is one that the build makes.
function(_kbundle_input_path path result)
  string(GENEX_STRIP "${path}" plain)
  if(path STREQUAL plain)
    set(base "${CMAKE_CURRENT_SOURCE_DIR}")
    if(NOT EXISTS "${base}/${path}")
      set(base "${CMAKE_CURRENT_BINARY_DIR}")
    endif()
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${base}")
  endif()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

function(kbundle_add_bundle name)
  cmake_parse_arguments(PARSE_ARGV 1 arg
    "COMPRESS" "OUTPUT;SPEC;EMIT;EMBED" "IMAGES;LINK;OPTIONS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kbundle_add_bundle(${name}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif("${arg_KEYWORDS_MISSING_VALUES}" MATCHES "SPEC|LINK|EMIT|EMBED")
    message(FATAL_ERROR "kbundle_add_bundle(${name}): no value for ${arg_KEYWORDS_MISSING_VALUES}")
  elseif(NOT DEFINED arg_OUTPUT)
    message(FATAL_ERROR "kbundle_add_bundle(${name}) needs OUTPUT")
  elseif(DEFINED arg_LINK AND (DEFINED arg_SPEC OR DEFINED arg_IMAGES))
    message(FATAL_ERROR "kbundle_add_bundle(${name}): LINK does not go with SPEC or IMAGES")
  elseif(NOT (DEFINED arg_SPEC OR DEFINED arg_IMAGES OR DEFINED arg_LINK OR DEFINED arg_OPTIONS))
    message(FATAL_ERROR "kbundle_add_bundle(${name}) needs SPEC, IMAGES or LINK")
  endif()

  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE
    OUTPUT_VARIABLE output)
  cmake_path(GET output PARENT_PATH output_directory)
  set(work "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.kbundle")

  set(command bundle)
  if(DEFINED arg_LINK)
    set(command link)
  endif()
  set(inputs "")
  foreach(path IN LISTS arg_SPEC arg_IMAGES arg_LINK)
    _kbundle_input_path("${path}" path)
    list(APPEND inputs "${path}")
  endforeach()
  set(words ${inputs})
  if(DEFINED arg_SPEC)
    list(PREPEND words --spec)
  endif()
  if(DEFINED arg_EMIT)
    list(APPEND words --emit "${arg_EMIT}")
  endif()
  if(DEFINED arg_EMBED)
    list(APPEND words --embed "${arg_EMBED}")
  endif()
  if(arg_COMPRESS)
    list(APPEND words --compress)
  endif()

  # CMake would write these into a makefile unescaped. The depfile names them anyway.
  list(FILTER inputs EXCLUDE REGEX "^/.*:")

  add_custom_command(OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${work}" "${output_directory}"
    COMMAND "${kbundle_EXECUTABLE}" ${command} -o "${output}" --depfile "${work}/kbundle.d"
      ${words} ${arg_OPTIONS}
    COMMAND "${CMAKE_COMMAND}" "-Dwork=${work}"
      -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kbundleDepfile.cmake"
    DEPENDS "${kbundle_EXECUTABLE}" ${inputs} ${arg_DEPENDS}
    DEPFILE "${work}/cmake.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Bundling ${name}"
    VERBATIM)

  # An interface library with a source is built like any target, and can be linked as well.
  add_library(${name} INTERFACE "${output}")
  set_target_properties(${name} PROPERTIES KBUNDLE_OUTPUT "${output}")
  if(output MATCHES "\\.o$")
    add_library(${name}::object OBJECT IMPORTED GLOBAL)
    set_target_properties(${name}::object PROPERTIES IMPORTED_OBJECTS "${output}")
    target_link_libraries(${name} INTERFACE "$<TARGET_OBJECTS:${name}::object>")
  endif()
endfunction()

cmake_policy(POP)
