// The release of Arm NN whose API this is: 24.11.
#pragma once

#define STRINGIFY_MACRO(text) #text
#define STRINGIFY_VALUE(macro) STRINGIFY_MACRO(macro)

#define ARMNN_MAJOR_VERSION 34
#define ARMNN_MINOR_VERSION 0
#define ARMNN_PATCH_VERSION 0
#define ARMNN_VERSION "34.0.0"
/// Lets a program tell that it is built against Ulna.
#define ARMNN_ON_ULNA 1
