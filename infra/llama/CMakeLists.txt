# Builds llama.cpp's server for this machine's processor, in as little time as will do.
cmake_minimum_required(VERSION 3.21)
project(nitless-llama C CXX)

set(CMAKE_BUILD_TYPE Release)
set(BUILD_SHARED_LIBS OFF)
set(LLAMA_BUILD_COMMON ON)
set(LLAMA_BUILD_TOOLS ON)
set(LLAMA_BUILD_SERVER ON)
set(LLAMA_ALL_WARNINGS OFF)
set(LLAMA_OPENSSL OFF)
set(LLAMA_USE_PREBUILT_UI OFF) # It would be downloaded during the build.

# Optimising the HTTP and JSON code would take most of the build and save nothing in a review.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG")
add_subdirectory("${LLAMA_SOURCE}" llama.cpp EXCLUDE_FROM_ALL)
target_compile_options(ggml-base PRIVATE -O2)
target_compile_options(ggml-cpu PRIVATE -O3)
target_compile_options(llama PRIVATE -O1)
