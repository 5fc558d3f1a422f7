# Included into llama.cpp's build by setup-llama.sh, to compile only what egoscout loads and can rely on.
# llama-cpp-python forces the command-line helper library on; a normal variable outranks its cache entry.
set(LLAMA_BUILD_COMMON OFF)
set(LLAMA_OPENSSL OFF)

# On Xeons with AMX, llama.cpp's kernels for it stop every quantised model with an illegal instruction
# (ggml-org/llama.cpp#26954). Without them it uses AVX-512.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mno-amx-int8 COMPILER_KNOWS_AMX)
if(COMPILER_KNOWS_AMX)
    add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-mno-amx-int8>)
endif()

# The arithmetic is all in ggml, which stays fully optimised. These two only load models and lay out their graphs,
# yet would take most of the build's time.
function(egoscout_compile_quickly)
    foreach(library llama mtmd)
        if(TARGET ${library})
            target_compile_options(${library} PRIVATE -O1)
            target_precompile_headers(${library} PRIVATE
                <algorithm> <cmath> <fstream> <functional> <map> <memory> <mutex> <random> <regex> <set> <sstream>
                <string> <thread> <unordered_map> <vector>)
        endif()
    endforeach()
endfunction()
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL egoscout_compile_quickly)
