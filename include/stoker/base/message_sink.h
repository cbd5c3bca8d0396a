#pragma once

#include <memory>
#include <string_view>

#include "stoker/base/console.h"

namespace stoker {

/// Receives all that the core has to say. Several threads may call at once, and no call may throw.
class MessageSink {
public:
    virtual ~MessageSink() = default;

    /// A whole message, with its line feeds. Other control characters are escaped.
    virtual void write(Stream stream, std::string_view text) = 0;
    /// Lines that are repeated only because scripts look for them.
    virtual void write_for_scripts(std::string_view text) { write(Stream::out, text); }
    /// Only a terminal gets progress bars, through show_status().
    virtual bool is_terminal(Stream /*stream*/) const { return false; }
    virtual void show_status(std::string_view /*status*/) {}
};

/// For all threads. Without a sink, as at the start, messages are dropped.
void set_message_sink(std::shared_ptr<MessageSink> sink);

/// While it lives, this thread's messages go to `sink` instead.
class ThreadMessageSink {
public:
    explicit ThreadMessageSink(MessageSink& sink);
    ThreadMessageSink(const ThreadMessageSink&) = delete;
    ~ThreadMessageSink();

private:
    MessageSink* outer_;
};

}  // namespace stoker
