#include "tiles/parallel.hpp"

#include "tiles/headroom.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

namespace tileinv {

namespace {

/// Starts a thread whenever none is idle, so loops may nest and run side by side.
class Threads {
public:
    static std::shared_ptr<Threads> shared() {
        static std::mutex mutex;
        static std::weak_ptr<Threads> current;
        const std::lock_guard lock(mutex);
        std::shared_ptr<Threads> threads = current.lock();
        // A forked child has none of its parent's threads, so it can neither use nor join them.
        if (!threads || threads->process_ != getpid()) {
            threads.reset(new Threads, [](Threads* ended) {
                if (ended->process_ == getpid()) {
                    delete ended;
                }
            });
            current = threads;
        }
        return threads;
    }

    /// Runs `work` on `count` threads at once, or throws before any has started.
    std::vector<std::future<void>> run(Index count, const std::function<void()>& work) {
        std::vector<std::future<void>> parts;
        {
            const std::lock_guard lock(mutex_);
            for (; idle_ < count; ++idle_) {
                const auto apart_from_libraries = room_for_threads(0);
                threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
            }
            for (; std::ssize(parts) < count; --idle_) {
                parts.push_back(queue_.emplace_back(work).get_future());
            }
        }
        for (Index part = 0; part < count; ++part) {
            arrived_.notify_one();
        }
        return parts;
    }

    /// The threads that ran these tasks are about to wait again.
    void release(Index count) {
        const std::lock_guard lock(mutex_);
        idle_ += count;
    }

private:
    void serve(const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        while (arrived_.wait(lock, stop, [&] { return !queue_.empty(); })) {
            std::packaged_task<void()> task = std::move(queue_.front());
            queue_.pop_front();
            lock.unlock();
            task();
            lock.lock();
        }
    }

    const pid_t process_ = getpid();
    std::mutex mutex_;
    std::condition_variable_any arrived_;
    std::deque<std::packaged_task<void()>> queue_;
    Index idle_ = 0;
    std::vector<std::jthread> threads_;
};

} // namespace

std::shared_ptr<void> keep_threads() { return Threads::shared(); }

void parallel_for(int threads, Index count, const std::function<void(Index)>& body) {
    std::atomic<Index> next = 0;
    const auto work = [&] {
        try {
            for (Index index = next++; index < count; index = next++) {
                body(index);
            }
        } catch (...) {
            next = count;
            throw;
        }
    };
    const std::shared_ptr<Threads> pool = Threads::shared();
    std::vector<std::future<void>> parts = pool->run(std::min<Index>(threads, count) - 1, work);
    std::packaged_task<void()> own(work);
    own();
    std::ranges::for_each(parts, &std::future<void>::wait);
    pool->release(std::ssize(parts));
    own.get_future().get();
    std::ranges::for_each(parts, &std::future<void>::get);
}

} // namespace tileinv
