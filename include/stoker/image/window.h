#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "stoker/image/image.h"

// The program must start where there is no GUI library, so that is in a module that is loaded when first
// needed.

namespace stoker {

namespace window_module {
class Screen;
}  // namespace window_module

/// False on a server or in a container, where nobody expects a window.
bool has_display();

/// Shows pictures, scaled to fit. It has a thread of its own, so it responds while the caller works or waits.
class Window {
public:
    /// Throws an Error that says why there can be none. A process can have one at a time.
    Window(const std::string& title, Size size);
    Window(const Window&) = delete;
    ~Window();

    /// Never waits: a picture that has not been shown yet gives way to this one.
    void show(Image rgb);
    /// Whether the user has closed it, or pressed Esc or Q.
    bool was_closed() const { return was_closed_; }

private:
    void serve(window_module::Screen& screen);

    std::mutex mutex_;
    std::condition_variable changed_;
    std::optional<Image> waiting_;
    bool ending_ = false;
    std::atomic<bool> was_closed_ = false;
    std::thread thread_;
};

}  // namespace stoker
