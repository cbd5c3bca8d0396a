#include "base/win32.h"
#include "cli/darknet.h"
#include "stoker/base/error.h"

namespace stoker::test {
namespace {

/// What split_command_line() undoes.
std::string quoted_word(const std::string& word) {
    std::string text = "\"";
    size_t slashes = 0;
    for (const char letter : word) {
        if (letter == '"') text.append(slashes + 1, '\\');
        slashes = letter == '\\' ? slashes + 1 : 0;
        text += letter;
    }
    return text.append(slashes, '\\') + '"';
}

win32::Handle open_for_child(const Path& path, DWORD access) {
    win32::Handle file = win32::open_handle(win32::system_name(path), access);
    REQUIRE(SetHandleInformation(file.get(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) != FALSE);
    return file;
}

}  // namespace

void DarknetProcess::start(Arguments words, const Path& folder) {
    const win32::Handle in = open_for_child(streams_ / "in", GENERIC_READ),
                        out = open_for_child(streams_ / "out", GENERIC_WRITE),
                        err = open_for_child(streams_ / "err", GENERIC_WRITE);
    STARTUPINFOW startup{};
    startup.cb = sizeof startup;
    startup.dwFlags = STARTF_USESTDHANDLES;
    startup.hStdInput = in.get();
    startup.hStdOutput = out.get();
    startup.hStdError = err.get();

    std::wstring line;
    for (const std::string& word : words) line += win32::widen(quoted_word(word) + ' ');
    SetConsoleCtrlHandler(nullptr, FALSE);  // Some launchers have Ctrl-C ignored, which a child inherits.
    PROCESS_INFORMATION process{};
    const auto start = [&] {
        return CreateProcessW(to_path(words[0]).c_str(), line.data(), nullptr, nullptr, TRUE,
                              DETACHED_PROCESS, nullptr, folder.c_str(), &startup, &process) != FALSE;
    };
    // Wine's own start of a process fails in this way now and then, before any of our code has run.
    if (!start() && (GetLastError() != ERROR_INTERNAL_ERROR || !start())) {
        fail("cannot start {}: {}", words[0], win32::last_error().message());
    }
    CloseHandle(process.hThread);
    handle_ = win32::Handle(process.hProcess);
    id_ = static_cast<int>(process.dwProcessId);
}

bool DarknetProcess::has_ended(bool wait) {
    if (id_ != 0 && WaitForSingleObject(handle_.get(), wait ? INFINITE : 0) == WAIT_OBJECT_0) {
        DWORD status = 0;
        GetExitCodeProcess(handle_.get(), &status);
        id_ = 0;
        status_ = static_cast<int>(status);
    }
    return id_ == 0;
}

// No call sends an event to one process, or a closing at all. So this does as the console does: it starts a
// thread at CtrlRoutine, and after a closing ends the process as soon as that thread returns.
void DarknetProcess::send(Event event) const {
    if (id_ == 0) return;
    if (event != Event::kill) {
        void* routine =
            reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "CtrlRoutine"));
        REQUIRE(routine != nullptr);
        const uintptr_t code = event == Event::interrupt   ? CTRL_C_EVENT
                               : event == Event::terminate ? CTRL_BREAK_EVENT
                                                           : CTRL_CLOSE_EVENT;
        void* const argument = reinterpret_cast<void*>(code);  // NOLINT(performance-no-int-to-ptr)
        const win32::Handle thread(CreateRemoteThread(handle_.get(), nullptr, 0,
                                                      reinterpret_cast<LPTHREAD_START_ROUTINE>(routine),
                                                      argument, 0, nullptr));
        if (!thread) return;  // It has just ended.
        WaitForSingleObject(thread.get(), INFINITE);
        // A thread that ended with its process has that one's status, and not the handler's 0.
        DWORD status = 0;
        GetExitCodeThread(thread.get(), &status);
        if (event != Event::hang_up || status > 1) return;
    }
    TerminateProcess(handle_.get(), static_cast<UINT>(Outcome::kKilled));
}

}  // namespace stoker::test
