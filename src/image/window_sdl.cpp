// The window module.

#define SDL_MAIN_HANDLED
#include <SDL.h>

#include <algorithm>
#include <string_view>

#include "image/window_module.h"

namespace stoker::window_module {
namespace {

/// The picture's own size, or less if that would fill the screen.
Size window_size(Size picture) {
    constexpr double kLargestShare = 0.9;
    SDL_Rect room{};
    if (SDL_GetDisplayUsableBounds(0, &room) != 0) return picture;
    const double scale =
        std::min({1.0, kLargestShare * room.w / picture.width, kLargestShare * room.h / picture.height});
    return {std::max(1, static_cast<int>(scale * picture.width)),
            std::max(1, static_cast<int>(scale * picture.height))};
}

class SdlScreen final : public Screen {
public:
    ~SdlScreen() override {
        if (renderer_ != nullptr) SDL_DestroyRenderer(renderer_);  // With its texture.
        if (window_ != nullptr) SDL_DestroyWindow(window_);
        SDL_Quit();
    }

    /// Returns the fault, if there is one.
    const char* open(const char* title, Size picture) {
        SDL_SetHint(SDL_HINT_NO_SIGNAL_HANDLERS, "1");
        SDL_SetHint(SDL_HINT_RENDER_SCALE_QUALITY, "linear");
        SDL_SetHint(SDL_HINT_VIDEO_X11_NET_WM_BYPASS_COMPOSITOR, "0");
        SDL_SetMainReady();
        // Without a desktop, SDL goes on to drivers that show nothing or take over the console.
        const std::string_view driver = SDL_Init(SDL_INIT_VIDEO) == 0 ? SDL_GetCurrentVideoDriver() : "";
        if (driver != "x11" && driver != "wayland" && driver != "windows")
            return "the display cannot be reached.";
        const Size size = window_size(picture);
        window_ = SDL_CreateWindow(title, SDL_WINDOWPOS_UNDEFINED, SDL_WINDOWPOS_UNDEFINED, size.width,
                                   size.height, SDL_WINDOW_RESIZABLE);
        if (window_ != nullptr) renderer_ = SDL_CreateRenderer(window_, -1, 0);
        return renderer_ != nullptr ? nullptr : SDL_GetError();
    }

    void show(ImageView rgb) override {
        if (rgb.size() != size_) {
            size_ = rgb.size();
            if (texture_ != nullptr) SDL_DestroyTexture(texture_);
            texture_ = SDL_CreateTexture(renderer_, SDL_PIXELFORMAT_RGB24, SDL_TEXTUREACCESS_STREAMING,
                                         size_.width, size_.height);
            SDL_RenderSetLogicalSize(renderer_, size_.width, size_.height);
        }
        if (texture_ != nullptr)
            SDL_UpdateTexture(texture_, nullptr, rgb.pixels, static_cast<int>(rgb.stride));
        paint();
    }

    bool handle_events() override {
        bool uncovered = false;
        for (SDL_Event event; SDL_PollEvent(&event) != 0;) {
            const SDL_Keycode key = event.type == SDL_KEYDOWN ? event.key.keysym.sym : SDLK_UNKNOWN;
            if (event.type == SDL_QUIT || key == SDLK_ESCAPE || key == SDLK_q) return false;
            uncovered = uncovered || event.type == SDL_WINDOWEVENT;
        }
        if (uncovered) paint();
        return true;
    }

private:
    void paint() {
        SDL_RenderClear(renderer_);
        if (texture_ != nullptr) SDL_RenderCopy(renderer_, texture_, nullptr, nullptr);
        SDL_RenderPresent(renderer_);
    }

    SDL_Window* window_ = nullptr;
    SDL_Renderer* renderer_ = nullptr;
    SDL_Texture* texture_ = nullptr;
    Size size_;
};

std::unique_ptr<Screen> open(const char* title, Size size, std::string& fault) {
    auto screen = std::make_unique<SdlScreen>();
    const char* reason = screen->open(title, size);
    if (reason == nullptr) return screen;
    fault = reason;
    return nullptr;
}

}  // namespace

extern "C" const Functions* stoker_window_1() {
    static constexpr Functions kFunctions{open};
    return &kFunctions;
}

}  // namespace stoker::window_module
