#pragma once

#include <memory>
#include <string>

#include "stoker/image/image.h"

// What the window module offers. It links nothing of ours.

namespace stoker::window_module {

/// Only the thread that opened it may use it.
class Screen {
public:
    virtual ~Screen() = default;
    virtual void show(ImageView rgb) = 0;
    /// False if the user wants it closed.
    virtual bool handle_events() = 0;
};

struct Functions {
    /// Null if it fails.
    std::unique_ptr<Screen> (*open)(const char* title, Size size, std::string& fault);
};

/// A function that returns the Functions. Its number rises with any change to this file.
constexpr const char* kEntry = "stoker_window_1";

/// Throws if the module, or a library that it needs, is missing.
const Functions& load();

}  // namespace stoker::window_module
