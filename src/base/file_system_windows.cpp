#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "base/platform.h"
#include "base/win32.h"
#include "stoker/base/file_system.h"
#include "stoker/base/paths.h"

namespace stoker {
namespace {

using namespace std::chrono_literals;
using win32::Handle;
using win32::last_error;
using win32::open_handle;
using win32::system_name;

DWORD outcome(BOOL succeeded) {
    return succeeded != FALSE ? ERROR_SUCCESS : GetLastError();
}

uint64_t join(DWORD high, DWORD low) {
    return uint64_t{high} << 32 | low;
}

bool has_attribute(const std::wstring& name, DWORD any_of) {
    const DWORD attributes = GetFileAttributesW(name.c_str());
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & any_of) != 0;
}

/// Waiting does not help with these.
bool is_protected(const std::wstring& name) {
    return has_attribute(name, FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY);
}

template <typename Data>
FileInfo describe(const Data& data) {
    if ((data.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0)
        return {.kind = FileKind::folder, .error = std::make_error_code(std::errc::is_a_directory)};
    // Windows counts tenths of a microsecond from 1601.
    constexpr int64_t kTicksPerSecond = 10'000'000, kTicksTo1970 = 11'644'473'600 * kTicksPerSecond;
    constexpr int64_t kFarthest = platform::kFarthestSecond * kTicksPerSecond;
    const auto ticks = static_cast<int64_t>(
        join(data.ftLastWriteTime.dwHighDateTime, data.ftLastWriteTime.dwLowDateTime) - kTicksTo1970);
    return {FileKind::file, join(data.nFileSizeHigh, data.nFileSizeLow),
            std::chrono::sys_seconds() + 100ns * std::clamp(ticks, -kFarthest, kFarthest)};
}

/// The volume, and the file's number on it. ReFS needs 128 bits for that, and FAT has only 64.
std::optional<std::string> identity_of(HANDLE file) {
    if (file == nullptr || GetFileType(file) != FILE_TYPE_DISK) return std::nullopt;
    FILE_ID_INFO wide{};
    if (GetFileInformationByHandleEx(file, FileIdInfo, &wide, sizeof wide) != FALSE)
        return std::string(reinterpret_cast<const char*>(&wide), sizeof wide);
    BY_HANDLE_FILE_INFORMATION data{};
    if (GetFileInformationByHandle(file, &data) == FALSE) return std::nullopt;
    return std::to_string(data.dwVolumeSerialNumber) + ':' +
           std::to_string(join(data.nFileIndexHigh, data.nFileIndexLow));
}

std::optional<std::string> identity_of(const Path& path) {
    const std::wstring name = system_name(path);
    return win32::is_device(name) ? std::nullopt : identity_of(open_handle(name, 0).get());
}

/// Renames as POSIX does, so that readers keep the old file. It takes NTFS, and Windows 10 1607 or later.
bool rename_under_readers(const std::wstring& from, const std::wstring& to) {
    // FILE_RENAME_INFO and its constants, which MinGW's headers have only in their older form.
    struct Request {
        DWORD flags;
        HANDLE root;
        DWORD name_bytes;
        wchar_t name[1];
    };
    constexpr DWORD kReplace = 1, kAsPosix = 2;
    constexpr auto kFileRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);

    const Handle file = open_handle(from, DELETE);
    if (!file) return false;
    const Request head{kReplace | kAsPosix, nullptr, static_cast<DWORD>(to.size() * sizeof(wchar_t)), {}};
    std::vector<char> request(sizeof head + head.name_bytes);
    std::memcpy(request.data(), &head, offsetof(Request, name));
    std::memcpy(request.data() + offsetof(Request, name), to.data(), head.name_bytes);
    return SetFileInformationByHandle(file.get(), kFileRenameInfoEx, request.data(),
                                      static_cast<DWORD>(request.size())) != FALSE;
}

}  // namespace

FileInfo file_info(const Path& path) {
    const std::wstring name = system_name(path);
    // Opening a pipe would use up its connection.
    if (win32::is_device(name))
        return {.kind = FileKind::stream, .error = std::make_error_code(std::errc::invalid_seek)};
    WIN32_FILE_ATTRIBUTE_DATA own{};
    if (GetFileAttributesExW(name.c_str(), GetFileExInfoStandard, &own) == FALSE)
        return {.error = last_error()};
    if ((own.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) return describe(own);
    const Handle target = open_handle(name, 0);
    BY_HANDLE_FILE_INFORMATION linked{};
    if (!target || GetFileInformationByHandle(target.get(), &linked) == FALSE) return {.error = last_error()};
    return describe(linked);
}

bool is_link(const Path& path) {
    return has_attribute(system_name(path), FILE_ATTRIBUTE_REPARSE_POINT);
}

bool same_file(const Path& a, const Path& b) {
    const std::optional<std::string> first = identity_of(a);
    return first && first == identity_of(b);
}

bool is_standard_input(const Path& path) {
    const std::optional<std::string> input = identity_of(win32::handle_of(stdin));
    return input && input == identity_of(path);
}

std::optional<uint64_t> free_space(const Path& folder) {
    ULARGE_INTEGER bytes{};
    // A share's name must end in a backslash.
    if (GetDiskFreeSpaceExW(system_name(folder / "").c_str(), &bytes, nullptr, nullptr) == FALSE)
        return std::nullopt;
    return bytes.QuadPart;
}

std::error_code scan_folder(const Path& folder, std::vector<FolderEntry>& entries) {
    WIN32_FIND_DATAW found{};
    HANDLE search = FindFirstFileExW(system_name(folder / "*").c_str(), FindExInfoBasic, &found,
                                     FindExSearchNameMatch, nullptr, FIND_FIRST_EX_LARGE_FETCH);
    // An empty drive has not even the entry ".".
    if (search == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_FILE_NOT_FOUND ? std::error_code() : last_error();
    const std::unique_ptr<void, decltype(&FindClose)> closer(search, FindClose);
    do {
        const std::wstring_view name = found.cFileName;
        if (name == L"." || name == L"..") continue;
        const bool is_folder = (found.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0
                                   ? file_info(folder / name).kind == FileKind::folder
                                   : (found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
        entries.push_back({name, is_folder});
    } while (FindNextFileW(search, &found) != FALSE);
    return GetLastError() == ERROR_NO_MORE_FILES ? std::error_code() : last_error();
}

std::error_code make_folders(const Path& folder) {
    if (folder.empty()) return std::make_error_code(std::errc::invalid_argument);
    const FileInfo info = file_info(folder);
    if (info.kind == FileKind::folder) return {};
    if (info.kind != FileKind::none) return std::make_error_code(std::errc::not_a_directory);
    const Path whole = absolute_path(folder);
    // Any other error is the drive's or the server's, and no folder above would mend it.
    if (info.error != std::errc::no_such_file_or_directory || !whole.has_relative_path()) return info.error;
    if (const std::error_code error = make_folders(whole.parent_path())) return error;
    const DWORD code = outcome(CreateDirectoryW(system_name(whole).c_str(), nullptr));
    return win32::to_error(code == ERROR_ALREADY_EXISTS ? ERROR_SUCCESS : code);
}

std::error_code rename_file(const Path& from, const Path& to, std::chrono::milliseconds patience) {
    const std::wstring source = system_name(from), target = system_name(to);
    if (is_protected(target)) return win32::to_error(ERROR_ACCESS_DENIED);
    const DWORD code = win32::retry_while_held(patience, [&] {
        const DWORD plain = outcome(MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING));
        return plain == ERROR_ACCESS_DENIED && rename_under_readers(source, target) ? DWORD{ERROR_SUCCESS}
                                                                                    : plain;
    });
    // With the right to replace the target, only its being open can have stood in the way.
    const bool is_held = code == ERROR_ACCESS_DENIED &&
                         (open_handle(target, DELETE) || GetLastError() == ERROR_SHARING_VIOLATION);
    return win32::to_error(is_held ? ERROR_SHARING_VIOLATION : code);
}

// NTFS keeps them in order in its journal.
void flush_folder_of(const Path& /*file*/) {}

bool remove_file(const Path& path) {
    const std::wstring name = system_name(path);
    const DWORD code = win32::retry_while_held(is_protected(name) ? 0s : 2s,
                                               [&] { return outcome(DeleteFileW(name.c_str())); });
    return code == ERROR_SUCCESS || code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND;
}

std::error_code duplicate_file(const Path& file, const Path& name) {
    if (!link_file(file, name)) return {};
    return win32::to_error(outcome(CopyFileW(system_name(file).c_str(), system_name(name).c_str(), TRUE)));
}

std::error_code link_file(const Path& original, const Path& link) {
    return win32::to_error(
        outcome(CreateHardLinkW(system_name(link).c_str(), system_name(original).c_str(), nullptr)));
}

bool seek_to(std::FILE* file, uint64_t offset) {
    return _fseeki64(file, static_cast<int64_t>(offset), SEEK_SET) == 0;
}

// fopen() would keep others from renaming the file, and so a run from replacing a checkpoint that is being
// read.
File platform::open_file(const Path& path, Access access, std::error_code& error) {
    const bool reads = access == Access::read, appends = access == Access::append;
    const std::wstring name = system_name(path);
    const DWORD rights = reads ? GENERIC_READ : GENERIC_WRITE;
    const DWORD creation = reads || win32::is_device(name) ? OPEN_EXISTING
                           : appends                       ? OPEN_ALWAYS
                                                           : CREATE_ALWAYS;
    Handle handle;
    DWORD code = ERROR_SUCCESS;
    win32::retry_while_held(500ms, [&] {
        handle = open_handle(name, rights, win32::kShareAll, creation, FILE_ATTRIBUTE_NORMAL);
        code = handle ? ERROR_SUCCESS : GetLastError();
        // A set of files that may not be read must not cost a wait for each.
        return code == ERROR_ACCESS_DENIED ? DWORD{ERROR_SUCCESS} : code;
    });
    error = win32::to_error(code);
    if (error && has_attribute(name, FILE_ATTRIBUTE_DIRECTORY))
        error = std::make_error_code(std::errc::is_a_directory);
    if (error) return nullptr;
    File file = win32::to_stream(std::move(handle), reads ? "rb" : appends ? "ab" : "wb");
    if (!file) error = std::make_error_code(std::errc::too_many_files_open);
    return file;
}

bool platform::flush_to_disk(std::FILE* file) {
    const DWORD code = outcome(FlushFileBuffers(win32::handle_of(file)));
    // Some network and virtual drives cannot flush at all; that is no reason to lose the file.
    if (code == ERROR_SUCCESS || code == ERROR_INVALID_FUNCTION || code == ERROR_NOT_SUPPORTED) return true;
    errno = code == ERROR_DISK_FULL ? ENOSPC : EIO;
    return false;
}

void platform::cut_file(const Path& path, uint64_t bytes) {
    FILE_END_OF_FILE_INFO end{};
    end.EndOfFile.QuadPart = static_cast<LONGLONG>(bytes);
    if (const Handle file = open_handle(system_name(path), GENERIC_WRITE))
        SetFileInformationByHandle(file.get(), FileEndOfFileInfo, &end, sizeof end);
}

}  // namespace stoker
