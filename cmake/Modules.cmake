# tare_unity(<target> [<files>]): compiles that many files as one unit, or else all of them. Parsing headers and
# instantiating the same templates is most of a file's time, and the files of a unit share that work. So the
# file-private names of a target must all differ.
function(tare_unity target)
  set(files 0 ${ARGN})
  list(GET files -1 files)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TARE_UNITY} UNITY_BUILD_BATCH_SIZE ${files})
endfunction()

# tare_objects(<name> SOURCES <files>... [EXTRAS <patterns>...] [LINKS <libraries>...] [OPTIONS <flags>...])
#
# Compiles a part of libtare as the object library tare_<name>. EXTRAS are the starts of paths below src/ that the MNIST
# example does not need. Those files go into tare_<name>_extras, which a first `./run mnist` does not build.
function(tare_objects name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXTRAS;SOURCES;LINKS;OPTIONS")
  if(arg_EXTRAS)
    set(extras ${arg_SOURCES})
    list(JOIN arg_EXTRAS | pattern)
    list(FILTER extras INCLUDE REGEX "/src/(${pattern})[^/]*(/[^/]+)?$")
    list(REMOVE_ITEM arg_SOURCES ${extras})
  endif()
  add_library(tare_${name} OBJECT ${arg_SOURCES})
  tare_unity(tare_${name})
  set_target_properties(tare_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_libraries(tare_${name} PRIVATE ${arg_LINKS})
  target_compile_options(tare_${name} PRIVATE ${arg_OPTIONS})
  set_property(GLOBAL APPEND PROPERTY TARE_OBJECTS tare_${name})
  if(arg_EXTRAS)
    tare_objects(${name}_extras SOURCES ${extras} LINKS ${arg_LINKS} OPTIONS ${arg_OPTIONS})
  endif()
endfunction()

# tare_module(<name> [USES <modules>...] [EXTRAS <patterns>...] [LINKS <libraries>...] [OPTIONS <flags>...])
#
# Compiles <name>/src into libtare. A module sees the headers of the modules that it USES and no others, which is what
# enforces the layering. tare_<name>_headers gives those headers, private ones included, to other targets.
function(tare_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXTRAS;USES;LINKS;OPTIONS")
  list(TRANSFORM arg_USES REPLACE "(.+)" "tare_\\1_headers")

  add_library(tare_${name}_headers INTERFACE)
  target_include_directories(tare_${name}_headers INTERFACE include src)
  target_link_libraries(tare_${name}_headers INTERFACE ${arg_USES})

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  tare_objects(${name} SOURCES ${sources} EXTRAS ${arg_EXTRAS} LINKS tare_${name}_headers ${arg_LINKS}
               OPTIONS ${arg_OPTIONS})
endfunction()

# tare_back_end(<target>): a library that libtare may load when it runs, and that lies beside it.
function(tare_back_end target)
  target_link_libraries(${target} PRIVATE "$<LINK_ONLY:tare>")
  if(NOT TARE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(tare_back_ends ${target})
  set_property(TARGET tare_back_ends APPEND PROPERTY BACK_ENDS ${target})
endfunction()

# tare_program(<name> <sources>...): an executable in bin/ that, like a user's, sees only the public headers.
function(tare_program name)
  add_executable(${name} ${ARGN})
  if(ARGC GREATER 2)
    tare_unity(${name})
  endif()
  target_link_libraries(${name} PRIVATE tare::tare)
  add_dependencies(${name} tare_hub)
  if(TARGET tare_mpi)
    add_dependencies(${name} tare_mpi)
  endif()
endfunction()
