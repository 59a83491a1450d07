# Cross-builds for any ARMv8.0 Linux machine with Debian's g++-aarch64-linux-gnu. Tests run under qemu-user as a
# Cortex-A53, the oldest core that Ulna supports.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a53)
