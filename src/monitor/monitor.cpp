#include "stoker/monitor/monitor.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "monitor/chart.h"
#include "monitor/metrics_file.h"
#include "stoker/base/console.h"
#include "stoker/base/outputs.h"
#include "stoker/base/stopwatch.h"
#include "stoker/image/codec.h"
#include "stoker/monitor/server.h"

namespace stoker {
namespace {

constexpr int kIterationsPerChart = 100;
/// On a CPU a hundred iterations can take a quarter of an hour.
constexpr double kMostSecondsPerChart = 30;
constexpr int kJpegQuality = 90;

/// A change to the metrics file.
struct Edit {
    std::optional<int> rewind_to;
    std::string lines;
};

}  // namespace

/// The caller's thread only keeps the history and queues work. Files and pictures are the writer's.
class Monitor::State {
public:
    State(const MonitorOptions& options, int finished_iterations, std::string_view saved)
        : options_(options), max_batches_(options.max_batches) {
        // First, so that a run that cannot start leaves the files of the last one alone.
        if (options.port) server_ = StreamServer::start(StreamKind::chart, options.bind, *options.port);
        if (std::optional<History> history = History::from_text(saved)) {
            history_ = std::move(*history);
            history_.rewind(finished_iterations);
        }
        if (!options.metrics_file.empty()) {
            warn_on_failure([&] { metrics_.emplace(options, finished_iterations, history_); });
        }
        if (server_) {
            publish(history_, false);
            print_note("The chart is at {}", server_->url());
        }
        writer_ = std::thread([this] { write_until_closed(); });
    }

    ~State() {
        change([&] {
            closing_ = true;
            chart_due_ = chart_due_ || chart_stale_;
        });
        writer_.join();
    }

    void add(const StepRecord& step) {
        change([&] {
            const int before = history_.last_iteration();
            if (!history_.add(step)) return;
            queue(metrics_line(step));
            chart_due_ = chart_due_ || step.iteration / kIterationsPerChart > before / kIterationsPerChart ||
                         since_chart_.seconds() > kMostSecondsPerChart;
        });
    }

    void add(const ValidationRecord& validation) {
        change([&] {
            if (!history_.add(validation)) return;
            queue(metrics_line(validation));
            chart_due_ = true;
        });
    }

    void rewind(int iteration) {
        change([&] {
            history_.rewind(iteration);
            edits_.push_back({iteration});
            chart_due_ = true;
        });
    }

    void set_max_batches(int max_batches) { max_batches_ = max_batches; }

    History history() const {
        const std::scoped_lock lock(mutex_);
        return history_;
    }

    std::optional<int> port() const { return server_ ? std::optional(server_->port()) : std::nullopt; }

private:
    template <typename Action>
    void change(const Action& action) {
        const std::scoped_lock lock(mutex_);
        action();
        changed_.notify_one();
    }

    void queue(std::string_view line) {
        if (edits_.empty()) edits_.emplace_back();
        edits_.back().lines += line;
        chart_stale_ = true;
    }

    void write_until_closed() {
        for (bool last = false; !last;) {
            std::unique_lock lock(mutex_);
            changed_.wait(lock, [&] { return closing_ || chart_due_ || !edits_.empty(); });
            last = closing_;
            const std::vector<Edit> edits = std::exchange(edits_, {});
            std::optional<History> drawn;
            if (std::exchange(chart_due_, false)) {
                drawn = history_;
                chart_stale_ = false;
                since_chart_.lap();
            }
            lock.unlock();
            for (const Edit& edit : edits) warn_on_failure([&] { apply(edit); });
            if (drawn) warn_on_failure([&] { publish(*drawn, !options_.chart_folder.empty()); });
        }
    }

    void apply(const Edit& edit) {
        if (!metrics_) return;
        if (edit.rewind_to) metrics_->rewind(*edit.rewind_to);
        metrics_->append(edit.lines);
    }

    void publish(const History& history, bool to_files) {
        if (!server_ && !to_files) return;
        MonitorOptions shown = options_;
        shown.max_batches = max_batches_;
        const Image chart = draw_chart(history, shown);
        std::string png;
        encode_png(chart.view(), png);
        if (server_) {
            std::string jpeg;
            encode_jpeg(chart.view(), kJpegQuality, jpeg);
            server_->set_chart(png);
            server_->send(std::move(jpeg));
        }
        if (!to_files) return;
        for (const std::string& name :
             {std::string("chart.png"), fmt::format("chart_{}.png", options_.name)}) {
            warn_on_failure([&] {
                OutputRecord(options_.chart_folder).write(options_.chart_folder / to_path(name), png);
            });
        }
    }

    /// Says each thing once, as a full disk fails at every step.
    template <typename Action>
    void warn_on_failure(const Action& action) {
        try {
            action();
        } catch (const std::exception& error) {
            if (warnings_.insert(error.what()).second) print_warning("{}. Training goes on.", error.what());
        }
    }

    const MonitorOptions options_;
    std::atomic<int> max_batches_;
    std::unique_ptr<StreamServer> server_;
    std::optional<MetricsFile> metrics_;
    std::set<std::string> warnings_;

    mutable std::mutex mutex_;
    std::condition_variable changed_;
    History history_;
    std::vector<Edit> edits_;
    Stopwatch since_chart_;
    bool chart_stale_ = false, chart_due_ = false, closing_ = false;

    std::thread writer_;
};

Monitor::Monitor(const MonitorOptions& options, int finished_iterations, std::string_view history)
    : state_(std::make_unique<State>(options, finished_iterations, history)) {}

Monitor::~Monitor() = default;

void Monitor::add(const StepRecord& step) {
    state_->add(step);
}

void Monitor::add(const ValidationRecord& validation) {
    state_->add(validation);
}

std::string Monitor::history() const {
    return state_->history().to_text();
}

void Monitor::rewind(int iteration) {
    state_->rewind(iteration);
}

void Monitor::set_max_batches(int max_batches) {
    state_->set_max_batches(max_batches);
}

std::optional<int> Monitor::port() const {
    return state_->port();
}

}  // namespace stoker
