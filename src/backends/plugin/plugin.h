// A backend in a shared library, over the C table of "ulna/plugin.h".
#pragma once

#include "backend/backend.h"
#include "plugin/library.h"

namespace ulna::plugin {

std::unique_ptr<backend::Backend> make_backend(Library library);

}  // namespace ulna::plugin
