#include "stoker/image/window.h"

#include <chrono>
#include <future>
#include <utility>

#include "image/window_module.h"
#include "stoker/base/error.h"
#include "stoker/base/process.h"

namespace stoker {

bool has_display() {
#ifdef _WIN32
    return true;
#else
    return !environment_variable("DISPLAY").value_or("").empty() ||
           !environment_variable("WAYLAND_DISPLAY").value_or("").empty();
#endif
}

Window::Window(const std::string& title, Size size) {
    const auto open = window_module::load().open;
    std::promise<std::optional<std::string>> opening;
    std::future<std::optional<std::string>> failure = opening.get_future();
    thread_ = std::thread([this, open, title, size, result = std::move(opening)]() mutable {
        std::string fault;
        const std::unique_ptr<window_module::Screen> screen = open(title.c_str(), size, fault);
        result.set_value(screen ? std::nullopt : std::optional(fault));
        if (screen) serve(*screen);
    });
    if (const std::optional<std::string> fault = failure.get()) {
        thread_.join();
        fail("{}", *fault);
    }
}

Window::~Window() {
    {
        const std::scoped_lock lock(mutex_);
        ending_ = true;
    }
    changed_.notify_one();
    thread_.join();
}

void Window::show(Image rgb) {
    const std::scoped_lock lock(mutex_);
    waiting_ = std::move(rgb);
    changed_.notify_one();
}

void Window::serve(window_module::Screen& screen) {
    constexpr std::chrono::milliseconds kBetweenEvents(20);
    while (screen.handle_events()) {
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, kBetweenEvents, [&] { return ending_ || waiting_; });
        if (ending_) return;
        const std::optional<Image> picture = std::exchange(waiting_, std::nullopt);
        lock.unlock();
        if (picture) screen.show(picture->view());
    }
    was_closed_ = true;
}

}  // namespace stoker
