# Included into llama.cpp's build by setup.sh, to compile only what egoscout loads.
# llama-cpp-python forces the command-line helper library on; a normal variable outranks its cache entry.
set(LLAMA_BUILD_COMMON OFF)
set(LLAMA_OPENSSL OFF)
