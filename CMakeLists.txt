cmake_minimum_required(VERSION 3.28)
project(varve VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror -Wno-missing-field-initializers)

find_package(absl REQUIRED)
find_package(AdbcDriverManager REQUIRED)
find_package(Arrow REQUIRED)
find_package(CLI11 REQUIRED)
find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)

# A library per folder. Each links only the layers that it may import from.
function(varve_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

varve_layer(varve_core core
  Arrow::arrow_shared absl::flat_hash_map absl::strings absl::time nlohmann_json::nlohmann_json Threads::Threads)
varve_layer(varve_fold fold varve_core)
varve_layer(varve_pipeline pipeline varve_fold)
varve_layer(varve_sources sources varve_core PostgreSQL::PostgreSQL)
varve_layer(varve_destinations destinations varve_core AdbcDriverManager::adbc_driver_manager_shared)
varve_layer(varve_config config varve_core yaml-cpp::yaml-cpp)
varve_layer(varve_inspect inspect varve_destinations)
varve_layer(varve_cli cli varve_config varve_inspect varve_pipeline varve_sources CLI11::CLI11)
target_compile_definitions(varve_cli PRIVATE VARVE_VERSION="${PROJECT_VERSION}")

add_executable(varve src/cli/main.cpp)
target_link_libraries(varve PRIVATE varve_cli)

# Linking DuckDB in lets the ADBC driver manager take its entry point, with no search for a file at run time.
find_library(DUCKDB_LIBRARY duckdb REQUIRED)
target_link_libraries(varve_destinations PUBLIC ${DUCKDB_LIBRARY})

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
add_executable(varve_tests ${unit_tests})
target_include_directories(varve_tests PRIVATE tests/unit)
target_link_libraries(varve_tests PRIVATE varve_cli GTest::gmock GTest::gtest_main)
