#include <algorithm>

#include "base/win32.h"
#include "stoker/base/paths.h"

namespace stoker {
namespace {

bool is_slash(wchar_t letter) {
    return letter == L'\\' || letter == L'/';
}

bool is_on_share(const Path& path) {
    const std::wstring& name = path.native();
    return name.size() > 2 && is_slash(name[0]) && is_slash(name[1]) && !is_slash(name[2]);
}

/// The 8.3 form, which is ASCII, as far as the path exists and its disk keeps such names.
Path short_path(const Path& whole) {
    const std::wstring name = win32::system_name(whole);
    const std::wstring shortened = win32::ask_for_text(
        [&](wchar_t* text, DWORD size) { return GetShortPathNameW(name.c_str(), text, size); });
    if (!shortened.empty()) return win32::without_prefix(shortened);
    return whole.has_relative_path() ? short_path(whole.parent_path()) / whole.filename() : whole;
}

}  // namespace

Path to_path(std::string_view utf8) {
    return win32::without_prefix(win32::widen(utf8));
}

std::string to_text(const Path& path) {
    std::string text = verbatim_text(path);
    std::ranges::replace(text, '\\', '/');
    return text;
}

bool is_absolute(const Path& path) {
    return path.is_absolute() || is_on_share(path);
}

Path absolute_path(const Path& path) {
    const wchar_t* name = path.empty() ? L"." : path.c_str();
    const std::wstring full = win32::ask_for_text(
        [&](wchar_t* text, DWORD size) { return GetFullPathNameW(name, size, text, nullptr); });
    return full.empty() ? path : win32::without_prefix(full);
}

Path normal_path(const Path& path) {
    return is_on_share(path) ? absolute_path(path) : path.lexically_normal();
}

Path real_path(const Path& path) {
    Path whole = absolute_path(path);
    const std::wstring name = win32::system_name(whole);
    if (win32::is_device(name)) return whole;
    if (const win32::Handle file = win32::open_handle(name, 0)) {
        const std::wstring real = win32::ask_for_text(
            [&](wchar_t* text, DWORD size) { return GetFinalPathNameByHandleW(file.get(), text, size, 0); });
        // Some RAM disks and cloud drives cannot tell.
        return real.empty() ? whole : win32::without_prefix(real);
    }
    const bool is_root = !whole.has_relative_path() || is_on_share(whole) != is_on_share(whole.parent_path());
    return is_root ? whole : real_path(whole.parent_path()) / whole.filename();
}

std::string comparable_name(const Path& path) {
    std::wstring name = path.native();
    const int size = static_cast<int>(name.size());
    LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, path.c_str(), size, name.data(), size, nullptr,
                  nullptr, 0);
    return to_text(name);
}

std::string verbatim_text(const Path& path) {
    return win32::narrow(path.native());
}

// FFmpeg reads a name as UTF-8, and Media Foundation and fopen() in the process's code page. The manifest
// makes those the same from Windows 10 1903 on; before that, only ASCII suits them all.
std::string name_for_library(const Path& path) {
    const Path whole = absolute_path(path);
    const bool is_ascii = std::ranges::all_of(whole.native(), [](wchar_t letter) { return letter < 0x80; });
    const bool suits = (is_ascii || GetACP() == CP_UTF8) && whole.native().size() < MAX_PATH;
    return verbatim_text(suits ? whole : short_path(whole));
}

}  // namespace stoker
