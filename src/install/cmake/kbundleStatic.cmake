# Makes a static library stand on its own when it links a bundle.
#
# The library has the bundle's object as a member. CMake would still name the bundle to whatever
# links the library, so the library could not be exported, and linking all of it would define the
# object's symbols twice. Once the project is configured, the bundle is therefore taken out of the
# library's interface, and a demand for its member is put in.

# Nothing need refer to a bundle's object, so the linker is told to look for one of its symbols.
function(_kbundle_demand_member library bundle)
  get_property(symbol TARGET ${bundle} PROPERTY _KBUNDLE_SYMBOL)
  get_property(anchor TARGET ${bundle} PROPERTY _KBUNDLE_ANCHOR)
  if(anchor)
    set(symbol ${anchor})
    set_property(TARGET ${bundle} PROPERTY _KBUNDLE_ANCHOR_OPTION --anchor=${anchor})
  endif()
  if(symbol AND WIN32 AND NOT MINGW)
    set_property(TARGET ${library} APPEND PROPERTY INTERFACE_LINK_OPTIONS LINKER:/INCLUDE:${symbol})
  elseif(symbol)
    # A link option would not pass through other static libraries in a project older than CMP0099.
    set_property(TARGET ${library} APPEND PROPERTY INTERFACE_LINK_LIBRARIES -Wl,-u,${symbol})
  endif()
endfunction()

# Hands on whatever else the bundle asks of its users, such as a runtime that the project gave it.
function(_kbundle_inherit library bundle is_public)
  set(requirements LINK_LIBRARIES LINK_OPTIONS LINK_DIRECTORIES)
  if(is_public)
    list(APPEND requirements INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS)
  endif()
  get_property(object TARGET ${bundle} PROPERTY _KBUNDLE_OBJECT)
  foreach(requirement IN LISTS requirements)
    get_property(values TARGET ${bundle} PROPERTY INTERFACE_${requirement})
    list(REMOVE_ITEM values "${object}")
    set_property(TARGET ${library} APPEND PROPERTY INTERFACE_${requirement} ${values})
  endforeach()
endfunction()

function(_kbundle_absorb_bundles library)
  get_property(items TARGET ${library} PROPERTY LINK_LIBRARIES)
  foreach(item IN LISTS items)
    string(REGEX REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1" bundle "${item}")
    if(NOT TARGET "${bundle}")
      continue()
    endif()
    get_property(bundle TARGET ${bundle} PROPERTY NAME) # The item may be an alias.
    get_property(is_bundle TARGET ${bundle} PROPERTY _KBUNDLE_OBJECT SET)
    if(is_bundle)
      get_property(interface TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES)
      set(is_public FALSE)
      if(item IN_LIST interface)
        set(is_public TRUE)
      endif()
      list(REMOVE_ITEM interface "${item}" "$<LINK_ONLY:${item}>")
      set_property(TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES "${interface}")
      _kbundle_demand_member(${library} ${bundle})
      _kbundle_inherit(${library} ${bundle} ${is_public})
    endif()
  endforeach()
endfunction()

function(_kbundle_finish_static_libraries directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(type TARGET ${target} PROPERTY TYPE)
    if(type STREQUAL "STATIC_LIBRARY")
      _kbundle_absorb_bundles(${target})
    endif()
  endforeach()
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _kbundle_finish_static_libraries("${child}")
  endforeach()
endfunction()

# Lets targets link the bundle, whose object is that of the given object library.
function(_kbundle_make_linkable bundle object_library)
  set(object "$<BUILD_INTERFACE:$<TARGET_OBJECTS:${object_library}>>")
  set_property(TARGET ${bundle} PROPERTY _KBUNDLE_OBJECT "${object}")
  target_link_libraries(${bundle} INTERFACE "${object}")
  target_sources(${bundle} INTERFACE
    "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,STATIC_LIBRARY>:${object}>")

  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CANCEL_CALL kbundle)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" ID kbundle
    CALL _kbundle_finish_static_libraries "${CMAKE_SOURCE_DIR}")
endfunction()
