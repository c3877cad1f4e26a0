#include "algorithms/members.hpp"

#include "algorithms/operations.hpp"
#include "checks/member_solution.hpp"
#include "checks/rescaling.hpp"
#include "tiles/adapters.hpp"
#include "tiles/finite.hpp"
#include "tiles/parallel.hpp"

namespace tileinv {

namespace {

/// Matrices of one size, side by side.
class Batch {
public:
    Batch(Index rows, Index columns, Index count, Scalar type)
        : buffer_(rows, columns * count, type), columns_(columns) {}

    Block all() const { return buffer_.block(); }
    Block operator[](Span members) const {
        return all().columns_in({members.begin * columns_, members.end * columns_});
    }
    Block operator[](Index member) const { return (*this)[Span{member, member + 1}]; }

private:
    Buffer buffer_;
    Index columns_;
};

} // namespace

Members::Members(Job& job, const Matrix& stack, const Matrix* right, Matrix& results, Scalar type)
    : outcomes(job), job_(job), stack_(stack), right_(right), results_(results), type_(type), n_(stack.rows),
      result_columns_(results.columns / job.report.count),
      right_columns_(right != nullptr ? result_columns_ : 0), check_(n_) {}

Index Members::member_bytes() const {
    return n_ * (n_ + (right_ != nullptr ? n_ + right_columns_ : 0)) * size_of(type_) +
           8 * check_.note_length();
}

// A batched solve refines each column alone, which gemm outruns where there are many long ones.
bool Members::are_batched() const {
    return n_ <= largest_batched && n_ * n_ * right_columns_ <= (Index{1} << 18) + 8 * n_ * n_;
}

std::string Members::label_of(Index index, const Matrix& stack) const {
    return fmt::format("member {} of {}", index, stack.label);
}

void Members::process(Span members, int threads, const std::function<void(Block)>& invert) {
    const Batch inverses(n_, n_, members.size(), type_);
    const Batch adjusted(n_, right_ != nullptr ? n_ : 0, members.size(), type_);
    const Batch solutions(n_, right_columns_, members.size(), type_);
    const Batch& results = right_ != nullptr ? solutions : inverses;
    const Batch notes(check_.note_length(), 1, members.size(), Scalar::float64);
    std::vector<char> good(members.size());

    stack_.read(0, members.begin * n_, inverses.all(), threads);
    if (right_ != nullptr) {
        right_->read(0, members.begin * right_columns_, solutions.all(), threads);
    }
    parallel_spans(threads, members.size(), member_bytes(), [&](Span own) {
        for (Index j = own.begin; j < own.end; ++j) {
            good[j] = static_cast<char>(prepare(members.begin + j, inverses[j], solutions[j], adjusted[j],
                                                notes[j].column<double>(0)));
        }
    });
    invert(inverses.all());
    parallel_spans(threads, members.size(), member_bytes(), [&](Span own) {
        Figures worst;
        std::vector<Index> doubtful;
        MemberSolution solution(right_ != nullptr ? n_ : 0);
        for (Index j = own.begin; j < own.end; ++j) {
            if (good[j] == 0) {
                continue;
            }
            std::optional<Figures> figures = figures_beyond_doubt(inverses[j], notes[j].column<double>(0));
            if (figures && right_ != nullptr) {
                const double allowed = std::clamp(10 * figures->error, quiet_error, largest_error / 5);
                figures->error = solution.solve(adjusted[j], inverses[j], solutions[j]);
                figures = figures->error < allowed ? figures : std::nullopt;
            }
            if (figures && is_kept_whole(results[j], *figures)) {
                worst = {std::max(worst.residual, figures->residual), std::max(worst.error, figures->error),
                         std::max(worst.condition, figures->condition)};
            } else {
                doubtful.push_back(members.begin + j);
                good[j] = 0;
            }
        }
        outcomes.add(worst);
        outcomes.add_doubtful(doubtful);
    });

    for (auto first = good.begin(); (first = std::find(first, good.end(), 1)) != good.end();) {
        const auto last = std::find(first, good.end(), 0);
        const Span run{first - good.begin(), last - good.begin()};
        results_.write(0, (members.begin + run.begin) * result_columns_, results[run], threads);
        first = last;
    }
}

void Members::screen() {
    parallel_spans(n_ > largest_batched ? 1 : job_.threads, job_.report.count, member_bytes(), [&](Span own) {
        const Buffer member(n_, n_, type_);
        const Buffer right(n_, right_columns_, type_);
        std::vector<double> notes(check_.note_length());
        for (Index index = own.begin; index < own.end; ++index) {
            stack_.read(0, index * n_, member.block(), 1);
            if (right_ != nullptr) {
                right_->read(0, index * right_columns_, right.block(), 1);
            }
            prepare(index, member.block(), right.block(), {}, notes.data());
        }
    });
    outcomes.require_good_input();
}

Options Members::options_alone(Index held, double fraction) const {
    Options options = job_.options;
    options.trace.clear();
    options.force = options.overwrite_a = false;
    options.notice = {};
    // The stack's own progress is shown, but a large member must not outlast a wish to stop.
    options.progress = [this, fraction](const Progress&) {
        job_.progress("compute", fraction);
        return true;
    };
    options.gpus = n_ > largest_batched ? options.gpus : 0;
    if (!options.host_memory) {
        return options;
    }
    constexpr Index least_bytes_a_row = 4096; // for a job's vectors and a few narrow tiles
    const Index least = least_bytes_a_row * n_;
    const auto budget = static_cast<Index>(std::min<std::uint64_t>(*options.host_memory, Index{1} << 60));
    const Index taken = held + stack_.buffer_bytes;
    if (!are_batched() && taken + least > budget) {
        fail<ResourceError>(
            "{} of host memory is too little for this stack, whose members are held whole: the "
            "smallest budget that works is --host-memory {}M",
            format_bytes(budget), ceil_div(taken + least, Index{1} << 20));
    }
    options.host_memory = std::max(budget - taken, least);
    return options;
}

void Members::process_alone(Index index, double fraction) {
    job_.progress("compute", fraction);
    const bool in_place = right_ == nullptr && stack_.type == results_.type;
    const Scalar right_type = right_ != nullptr ? right_->type : type_;
    const Index held = n_ * (n_ * size_of(stack_.type) + right_columns_ * size_of(right_type) +
                             (in_place ? 0 : result_columns_ * size_of(results_.type)));
    Options options = options_alone(held, fraction);
    const Buffer buffer(n_, n_, stack_.type);
    const Buffer given(n_, right_columns_, right_type);
    const Buffer result = in_place ? buffer : Buffer(n_, result_columns_, results_.type);
    MemoryMatrix member(buffer.block(), stack_.layout);
    MemoryMatrix right(given.block(), stack_.layout);
    MemoryMatrix answer(result.block(), stack_.layout);
    member.label = label_of(index, stack_);
    stack_.read(0, index * n_, buffer.block(), job_.threads);
    if (right_ != nullptr) {
        right.label = label_of(index, *right_);
        right_->read(0, index * right_columns_, given.block(), job_.threads);
    }
    try {
        Job own(options);
        const Destination destination{.matrix = in_place ? &member : &answer, .after_verdict = true};
        const Report report =
            right_ != nullptr ? solve(own, member, right, destination) : invert(own, member, destination);
        outcomes.add(report);
        if (n_ > largest_batched) {
            static_cast<Resources&>(job_.report) = report;
            job_.report.peak_host_bytes += held;
        }
    } catch (const SingularError& error) {
        outcomes.fail_member(index, error);
        if (!job_.options.force) {
            return;
        }
        dispatch(results_.type, [&]<class T>(T) {
            std::fill_n(result.block().column<T>(0), n_ * result_columns_, convert<T>(Complex(NAN, NAN)));
        });
    }
    results_.write(0, index * result_columns_, result.block(), job_.threads);
}

/// Nothing if a single matrix with these figures might be tried again, warned of or refused.
std::optional<Figures> Members::figures_beyond_doubt(Block inverse, const double* notes) const {
    const Figures figures = check_.finish(inverse, notes);
    const bool may_have_grown =
        figures.residual > 100 * static_cast<double>(n_) * unit_roundoff(type_) * figures.condition;
    if (may_gain_by_rescaling(figures, n_, type_) || may_have_grown ||
        5 * figures.residual >= largest_error || is_singular_as_stored(figures.inverse_norm, stack_.type)) {
        return std::nullopt;
    }
    return figures;
}

/// Whether the results' type can hold a result. If so, its rounding is added to the error.
bool Members::is_kept_whole(Block result, Figures& figures) const {
    Narrowing narrowing(type_, results_.type);
    narrowing.add(result, 1);
    figures.error += narrowing.roundoff();
    return !narrowing.overflows() && !narrowing.underflows();
}

/// Leaves the member scaled, and a copy from before that in `adjusted`. False if it or `right` is refused.
bool Members::prepare(Index index, Block member, Block right, Block adjusted, double* notes) {
    const auto refuse_unless_finite = [&](Block values, const Matrix& stack) {
        MemoryMatrix named(values, stack.layout);
        named.label = label_of(index, stack);
        require_finite(named, values, 0);
    };
    try {
        if (const auto named = job_.options.triangle) {
            const Triangle stored = stored_triangle(*named, stack_.layout);
            if (is_the_empty_triangle(MemoryMatrix(member), stored)) {
                refuse_empty_triangle(label_of(index, stack_), *named, stack_.layout);
            }
            if (is_hermitian_triangle(job_.options)) {
                make_diagonal_real(label_of(index, stack_), member, 0);
            }
            mirror(member, stored, {is_hermitian_triangle(job_.options)});
        }
        multiply_in_place(member, job_.options.scale);
        add_shift(member, 0, job_.options.shift);
        if (!adjusted.empty()) {
            copy(member, adjusted);
        }
        if (!right.empty() &&
            !std::isfinite(largest_in(Block::packed(right.data, n_ * right.columns, 1, type_), 0))) {
            refuse_unless_finite(right, *right_);
        }
        if (check_.prepare(member, notes)) {
            return true;
        }
        refuse_unless_finite(member, stack_);
    } catch (const InputError& error) {
        outcomes.refuse(index, error);
    }
    return false;
}

} // namespace tileinv
