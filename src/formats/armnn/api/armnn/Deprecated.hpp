// Nothing is deprecated here, so these do nothing.
#pragma once

#define ARMNN_NO_DEPRECATE_WARN_BEGIN
#define ARMNN_NO_DEPRECATE_WARN_END
#define ARMNN_SUPRESS_DEPRECATE_WARNING(code) code;
#define ARMNN_DEPRECATED
#define ARMNN_DEPRECATED_ENUM
#define ARMNN_DEPRECATED_MSG(message)
#define ARMNN_DEPRECATED_MSG_CHANGE_DATE(message, release)
#define ARMNN_DEPRECATED_MSG_REMOVAL_DATE(message, release)
#define ARMNN_DEPRECATED_ENUM_MSG(message)
#define ARMNN_DEPRECATED_ENUM_MSG_REMOVAL_DATE(message, release)
