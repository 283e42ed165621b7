# The fixtures are compiled in, since the GPU bundle runs the program far from the source tree.
file(GLOB fixtures CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/fixtures/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fixtures})

set(branches "")
foreach(fixture ${fixtures})
  cmake_path(GET fixture STEM name)
  file(READ ${fixture} text)
  string(APPEND branches "  if (name == \"${name}\") return R\"(${text})\";\n")
endforeach()

set(embedded ${CMAKE_CURRENT_BINARY_DIR}/pytorch_fixtures.cpp)
file(CONFIGURE OUTPUT ${embedded} @ONLY CONTENT [[
#include <string_view>
namespace tare::test {
const char* fixture_text(std::string_view name) {
@branches@  return nullptr;
}
}
]])
set_source_files_properties(${embedded} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
target_sources(pytorch_cases PRIVATE ${embedded})
