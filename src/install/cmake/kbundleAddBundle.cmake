# kbundle_add_bundle(<name> OUTPUT <file> [SPEC <file>] [IMAGES <file>...] [LINK <file>...]
#                    [EMIT <container>] [EMBED <symbol>] [HEADER <file>] [SYCL_RECORD <version>]
#                    [COMPRESS] [NAMED] [DEVICE_LINK]
#                    [OPTIONS <word>...] [DEPENDS <file or target>...])
#
# Adds the target <name>, which runs `kbundle bundle` whenever a file that it read has changed.
# With LINK, whose inputs may be containers, objects and archives, it runs `kbundle link` instead.
# Inputs start from the current source directory, and outputs from the current binary directory.
# If OUTPUT is an object or C source, linking <name> links it, and lets HEADER be included.

cmake_policy(PUSH)
cmake_policy(VERSION 3.21...3.25)

include("${CMAKE_CURRENT_LIST_DIR}/kbundleHost.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kbundleStatic.cmake")

# The helpers of kbundle_add_bundle() see its variables, such as `name`, `work` and the arguments.

function(_kbundle_check_arguments)
  list(REMOVE_ITEM arg_KEYWORDS_MISSING_VALUES OUTPUT IMAGES OPTIONS DEPENDS)
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kbundle_add_bundle(${name}): unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  elseif(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "kbundle_add_bundle(${name}): no value for ${arg_KEYWORDS_MISSING_VALUES}")
  elseif(NOT DEFINED arg_OUTPUT)
    message(FATAL_ERROR "kbundle_add_bundle(${name}) needs OUTPUT")
  elseif(DEFINED arg_LINK AND (DEFINED arg_SPEC OR DEFINED arg_IMAGES))
    message(FATAL_ERROR "kbundle_add_bundle(${name}): LINK does not go with SPEC or IMAGES")
  elseif(NOT (DEFINED arg_SPEC OR DEFINED arg_IMAGES OR DEFINED arg_LINK OR DEFINED arg_OPTIONS))
    message(FATAL_ERROR "kbundle_add_bundle(${name}) needs SPEC, IMAGES or LINK")
  elseif(arg_DEVICE_LINK AND NOT DEFINED arg_LINK)
    message(FATAL_ERROR "kbundle_add_bundle(${name}): DEVICE_LINK needs LINK")
  endif()
endfunction()

# Gives the inputs' paths, and the words that name them to kbundle.
function(_kbundle_inputs paths_result words_result)
  set(paths "")
  set(words "")
  if(DEFINED arg_SPEC)
    set(words --spec)
  endif()
  foreach(path IN LISTS arg_SPEC arg_IMAGES arg_LINK)
    string(GENEX_STRIP "${path}" plain)
    if(path STREQUAL plain)
      # As in add_custom_command(), a file that the source directory lacks is one that is built.
      set(base "${CMAKE_CURRENT_SOURCE_DIR}")
      if(NOT EXISTS "${base}/${path}")
        set(base "${CMAKE_CURRENT_BINARY_DIR}")
      endif()
      cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${base}")
    endif()
    if(NOT plain STREQUAL "")
      list(APPEND words "${path}")
    else()
      # A bare expression such as $<TARGET_OBJECTS:…> may give any number of files. CMake can split
      # it into words only by dropping all empty words too, so it goes through a response file.
      list(LENGTH paths number)
      set(file "${work}/inputs-${number}-$<CONFIG>")
      file(GENERATE OUTPUT "${file}" CONTENT "$<$<BOOL:${path}>:\"$<JOIN:${path},\" \">\">\n")
      list(APPEND words "@${file}")
    endif()
    list(APPEND paths "${path}")
  endforeach()
  set(${paths_result} "${paths}" PARENT_SCOPE)
  set(${words_result} "${words}" PARENT_SCOPE)
endfunction()

# Gives the words of the keywords and of OPTIONS. An expression stands in for an empty word and for
# a semicolon, which would not survive in a list.
function(_kbundle_options result)
  set(words "")
  foreach(keyword IN LISTS switches settings)
    string(TOLOWER --${keyword} option)
    string(REPLACE _ - option ${option})
    if(keyword IN_LIST settings AND DEFINED arg_${keyword})
      list(APPEND words ${option} "${arg_${keyword}}")
    elseif(arg_${keyword})
      list(APPEND words ${option})
    endif()
  endforeach()
  foreach(word IN LISTS arg_OPTIONS)
    string(REPLACE ";" "$<SEMICOLON>" word "${word}")
    if(word STREQUAL "")
      set(word "$<1:>")
    endif()
    list(APPEND words "${word}")
  endforeach()
  set(${result} "${words}" PARENT_SCOPE)
endfunction()

# Gives the last value that an option has in `options`, or nothing.
function(_kbundle_value_of option result)
  set(${result} "" PARENT_SCOPE)
  if(";${options}" MATCHES ".*;${option}[=;]([^;]*)")
    set(${result} "${CMAKE_MATCH_1}" PARENT_SCOPE)
  endif()
endfunction()

function(_kbundle_host_option result)
  _kbundle_value_of(--host given)
  _kbundle_host(host)
  set(${result} "" PARENT_SCOPE)
  if(given)
    return()
  elseif(host)
    set(${result} --host ${host} PARENT_SCOPE)
  elseif(object_ending AND host STREQUAL "NOTFOUND")
    message(FATAL_ERROR "kbundle_add_bundle(${name}): kbundle writes only 64-bit ELF and COFF "
      "objects, for x86-64 and AArch64. For this host, give EMBED and an OUTPUT that ends in .c.")
  endif()
endfunction()

# Notes the symbol by which a static library can demand the object, and gives the words for it.
# The default anchor is named after the file, so two libraries with a kernels.o would share it, and
# only one would be linked. An object that goes into a static library therefore gets another.
function(_kbundle_anchor_option result)
  _kbundle_value_of(--embed embedded)
  _kbundle_value_of(--anchor anchor)
  set(${result} "" PARENT_SCOPE)
  if(NOT "${embedded}${anchor}" STREQUAL "")
    set_property(TARGET ${name} PROPERTY _KBUNDLE_SYMBOL ${embedded}${anchor})
    return()
  endif()
  string(MAKE_C_IDENTIFIER "kbundle_anchor_${PROJECT_NAME}_${name}" anchor)
  set_property(TARGET ${name} PROPERTY _KBUNDLE_ANCHOR ${anchor})
  file(GENERATE OUTPUT "${work}/anchor"
    CONTENT "$<TARGET_PROPERTY:${name},_KBUNDLE_ANCHOR_OPTION>\n")
  set(${result} "@${work}/anchor" PARENT_SCOPE)
endfunction()

# Adds the object library <name>::object. Its paths cannot hold expressions, so each configuration
# gets its own, whatever the project maps imported configurations to.
function(_kbundle_import_object path)
  add_library(${name}::object OBJECT IMPORTED GLOBAL)
  set_property(TARGET ${name}::object PROPERTY IMPORTED_OBJECTS "${path}")
  foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES CMAKE_BUILD_TYPE)
    string(REPLACE "$<CONFIG>" "${config}" object "${path}")
    string(TOUPPER "${config}" config)
    set_target_properties(${name}::object PROPERTIES
      IMPORTED_OBJECTS_${config} "${object}" MAP_IMPORTED_CONFIG_${config} ${config})
  endforeach()
endfunction()

# Adds an object library that compiles the bundle's source, as C++ if the project has no C.
function(_kbundle_compile_source object_library)
  add_library(${object_library} OBJECT EXCLUDE_FROM_ALL "${output}")
  set_target_properties(${object_library} PROPERTIES
    POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF INTERPROCEDURAL_OPTIMIZATION OFF)
  if(NOT CMAKE_C_COMPILER_LOADED)
    foreach(config IN LISTS CMAKE_CONFIGURATION_TYPES ITEMS "${CMAKE_BUILD_TYPE}")
      string(REPLACE "$<CONFIG>" "${config}" source "${output}")
      set_source_files_properties("${source}" PROPERTIES LANGUAGE CXX)
    endforeach()
  endif()
  # Two targets have the same rule for the source, and Make must not run both at once.
  add_dependencies(${object_library} ${name})
endfunction()

# Adds the rule that makes `outputs` and `header` from `inputs`, by way of `steps`.
function(_kbundle_add_rule)
  # CMake would write these into a makefile unescaped. The depfile names them anyway.
  list(FILTER inputs EXCLUDE REGEX "^/.*:")
  list(APPEND inputs ${arg_DEPENDS})
  set(depfile_step COMMAND "${CMAKE_COMMAND}" "-Dwork=${work}")

  cmake_policy(PUSH)
  if(CMAKE_CROSS_CONFIGS AND work MATCHES "\\$<")
    # One build file makes the outputs of all configurations, and $<CONFIG> would mean its own.
    foreach(words steps depfile_step inputs)
      list(TRANSFORM ${words} REPLACE ".*\\$<.*" "$<OUTPUT_CONFIG:\\0>")
    endforeach()
    # Older versions crash when they adapt the depfile of such a rule, so Ninja gets it as it is.
    if(CMAKE_VERSION VERSION_LESS 3.28)
      cmake_policy(SET CMP0116 OLD)
      list(APPEND depfile_step "-Dninja_directory=${CMAKE_BINARY_DIR}")
    endif()
  endif()
  add_custom_command(OUTPUT ${outputs} BYPRODUCTS ${header}
    ${steps}
    ${depfile_step} -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kbundleDepfile.cmake"
    DEPENDS "${kbundle_EXECUTABLE}" ${inputs}
    DEPFILE "${work}/cmake.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Bundling ${name}"
    VERBATIM)
  cmake_policy(POP)
endfunction()

function(kbundle_add_bundle name)
  # These keywords stand for the options of the same names.
  set(switches COMPRESS NAMED DEVICE_LINK)
  set(settings EMIT EMBED SYCL_RECORD)
  cmake_parse_arguments(PARSE_ARGV 1 arg
    "${switches}" "OUTPUT;SPEC;HEADER;${settings}" "IMAGES;LINK;OPTIONS;DEPENDS")
  _kbundle_check_arguments()

  cmake_path(ABSOLUTE_PATH arg_OUTPUT BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE
    OUTPUT_VARIABLE output)
  cmake_path(GET output PARENT_PATH output_directory)
  string(REGEX MATCH "\\.(o|obj)$" object_ending "${output}")
  set(work "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.kbundle")
  get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(is_multi_config AND output MATCHES "\\$<")
    string(APPEND work "/$<CONFIG>")
  endif()

  # An interface library with a source is built like any target, and can be linked as well.
  add_library(${name} INTERFACE "${output}")
  set_target_properties(${name} PROPERTIES KBUNDLE_OUTPUT "${output}")

  set(command bundle)
  if(DEFINED arg_LINK)
    set(command link)
  endif()
  _kbundle_inputs(inputs input_words)
  _kbundle_options(options)
  _kbundle_host_option(host)

  set(outputs "${output}")
  set(anchor "")
  set(copies "")
  if(object_ending)
    set(object "${output}")
    if(output MATCHES "\\$<")
      set(object "${work}/${name}${object_ending}")
      list(APPEND outputs "${object}")
      list(APPEND copies COMMAND "${CMAKE_COMMAND}" -E copy "${output}" "${object}")
    endif()
    _kbundle_anchor_option(anchor)
    _kbundle_import_object("${object}")
    _kbundle_make_linkable(${name} ${name}::object)
  elseif(output MATCHES "\\.(c|cc|cpp|cxx)$")
    _kbundle_compile_source(${name}.object)
    _kbundle_make_linkable(${name} ${name}.object)
  endif()

  # The header keeps its time unless it changes, so new device code recompiles no host code.
  set(header "")
  if(DEFINED arg_HEADER)
    cmake_path(ABSOLUTE_PATH arg_HEADER BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE
      OUTPUT_VARIABLE header)
    cmake_path(GET header PARENT_PATH header_directory)
    target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${header_directory}>")
    list(APPEND options --header "${work}/header")
    list(APPEND copies COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${work}/header" "${header}")
  endif()

  set(steps
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${work}" "${output_directory}"
    COMMAND "${kbundle_EXECUTABLE}" ${command} -o "${output}" --depfile "${work}/kbundle.d"
      ${host} ${anchor} ${input_words} ${options}
    ${copies})
  _kbundle_add_rule()
endfunction()

cmake_policy(POP)
