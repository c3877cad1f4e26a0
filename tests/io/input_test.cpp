#include "io/array.hpp"
#include "io/numpy/header.hpp"
#include "io/sparse.hpp"
#include "support/dense.hpp"
#include "tiles/buffer.hpp"

#include <fstream>
#include <random>
#include <thread>

namespace tileinv::testing {

namespace {

using namespace std::string_literals;
using Inputs = InFolder;

void write_file(const std::string& name, const std::string& bytes) {
    // Some file systems flush a file that is truncated and written again.
    fs::remove(name);
    std::ofstream(name, std::ios::binary) << bytes;
}

/// Of seeded blocks, with room between their columns.
void expect_blocks(const Matrix& matrix, const std::function<Complex(Index, Index)>& expected) {
    std::mt19937 random(1);
    const auto span_in = [&](Index length) {
        const auto begin = static_cast<Index>(random() % length);
        return Span{begin, begin + 1 + static_cast<Index>(random() % (length - begin))};
    };
    const Buffer buffer(matrix.rows + 1, matrix.columns, Scalar::complex128);
    for (int trial = 0; trial < 20; ++trial) {
        const Span rows = trial == 0 ? Span{0, matrix.rows} : span_in(matrix.rows);
        const Span columns = trial == 0 ? Span{0, matrix.columns} : span_in(matrix.columns);
        matrix.read(rows.begin, columns.begin, buffer.block()(rows, columns), 3);
        for (Index j = columns.begin; j < columns.end; ++j) {
            for (Index i = rows.begin; i < rows.end; ++i) {
                ASSERT_EQ(entry(buffer.block(), i, j), expected(i, j)) << i << ", " << j;
            }
        }
    }
}

TEST_F(Inputs, AnyBlockOfAPackedTriangle) {
    constexpr Index n = 400;
    const auto hermitian = [](Index i, Index j) {
        return Complex(static_cast<double>(i * j + 1), static_cast<double>(i - j));
    };
    for (const Triangle stored : {Triangle::upper, Triangle::lower}) {
        std::vector<Complex> packed;
        for (Index j = 0; j < n; ++j) {
            for (Index i = stored == Triangle::upper ? 0 : j; i < (stored == Triangle::upper ? j + 1 : n);
                 ++i) {
                packed.push_back(hermitian(i, j));
            }
        }
        const Block vector = Block::packed(packed.data(), std::ssize(packed), 1, Scalar::complex128);
        expect_blocks(PackedMatrix(std::make_unique<MemoryMatrix>(vector), stored, Layout::column_major),
                      hermitian);
    }
}

TEST_F(Inputs, AnyBlockOfScatteredEntries) {
    Options options;
    options.host_memory = 1 << 10; // so that there are many batches
    SparseMatrix matrix({.rows = 300, .columns = 500}, options);
    std::vector<double> dense(matrix.rows * matrix.columns);
    for (Index count = 0; count < 20'000; ++count) {
        const auto place = static_cast<Index>(mix(count) % dense.size());
        matrix.add(place % matrix.rows, place / matrix.rows, static_cast<double>(count));
        dense[place] += static_cast<double>(count);
    }
    matrix.flush();
    expect_blocks(matrix, [&](Index i, Index j) { return dense[i + j * matrix.rows]; });
}

TEST_F(Inputs, AnotherOperandGivesAShapeToBareValues) {
    Options options;
    options.raw_type = Scalar::float64;
    write_file("b.bin", std::string(36 * sizeof(double), '\0'));
    write_file("line.txt", "1.5 2 3\n");
    write_file("counted.txt", "3\n1.5\n2\n3\n");
    write_file("series.csv", "0\n1.5\n2\n3\n");
    const auto shape = [&](const char* name, std::optional<Index> rows) {
        const auto input = open_input(name, Wanted::matrix_or_vector, options, rows);
        return input->axes() == 1 ? std::vector{input->rows} : std::vector{input->columns, input->rows};
    };
    EXPECT_EQ(shape("b.bin", std::nullopt), (std::vector<Index>{6, 6}));
    EXPECT_EQ(shape("b.bin", 36), (std::vector<Index>{36}));
    EXPECT_EQ(shape("b.bin", 12), (std::vector<Index>{12, 3}));
    for (const char* name : {"line.txt", "counted.txt", "series.csv"}) {
        EXPECT_EQ(shape(name, 3), (std::vector<Index>{3})) << name;
    }
}

TEST_F(Inputs, StagingCanBeCancelled) {
    Options options;
    options.progress = [](const Progress& progress) { return progress.fraction < 0.5; };
    Staging staging(options);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_THROW(staging.progress(0.5), Cancelled);
}

std::string mutated(std::string bytes, std::mt19937& random) {
    static const std::array words{"\n"s, "\r"s,   ","s, ";"s,  "\t"s, " "s,    "\""s,
                                  "#"s,  "("s,    ")"s, "-"s,  "."s,  "e"s,    "j"s,
                                  "0"s,  "1"s,    "2"s, "NA"s, "\0"s, "\xff"s, "99999999999999999999"s,
                                  ",,"s, "a,b\n"s};
    for (auto changes = 1 + random() % 4; changes > 0; --changes) {
        const std::size_t at = random() % (bytes.size() + 1);
        const std::size_t length = random() % (random() % 4 == 0 ? 40 : 3);
        switch (random() % 4) {
        case 0: bytes.erase(at, length); break;
        case 1: bytes.insert(random() % (bytes.size() + 1), bytes.substr(at, length)); break;
        default: {
            const std::string& word = words.at(random() % words.size());
            bytes.erase(at, random() % 2 * word.size());
            bytes.insert(bytes.begin() + static_cast<Index>(at), word.begin(), word.end());
        }
        }
    }
    return bytes;
}

// Each run goes on with new seeds, so --gtest_repeat fuzzes for longer.
TEST_F(Inputs, AMangledFileIsReadOrRefused) {
    const std::string values(4 * sizeof(double), '\x3f');
    const std::array samples{
        "# title\n1.5 2 3\n4 5D0 6\n7 8 9e-1\n"s,
        "r,,A,A\ns,,x,y\nr,s,,\nA,x,1,2.5\nA,\"y\n\",3,4\n"s,
        "T;;\r\n;a;b\r\na;1,5;2.000,25\r\nb;3;4%\r\n;;\r\nnote\r\n"s,
        "\"a\" \"b\"\n\"1\" (1,2) 2+3i\n\"2\" (3-1j) 4\n"s,
        ",0,1\n0,1.5,2\n1,3,4\n"s,
        "2\n1\n2.5\n3\n4\n"s,
        "1\n2 3\n4 5 6\n"s,
        "\xff\xfe"
        "1\0\t\0"
        "2\0\n\0"
        "3\0\t\0"
        "4\0"s,
        "%%MatrixMarket matrix coordinate complex hermitian\n%\n2 2 2\n1 1 1 0\n2 1 3 4\n"s,
        "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n"s,
        npy_header(Scalar::float64, {2, 2}, false) + values,
        npy_header(Scalar::float32, {2, 2, 2}, true) + values,
        "\4\0\0\0\2\0\0\0\4\0\0\0\x20\0\0\0"s + values + "\x20\0\0\0"s};
    static std::mt19937 random(0);
    Index read = 0;
    constexpr Index trials = 6000;
    for (Index trial = 0; trial < trials; ++trial) {
        const std::string bytes = mutated(samples.at(trial % samples.size()), random);
        write_file("a", bytes);
        Options options;
        options.cpus = 1;
        options.triangle = random() % 4 == 0 ? std::optional(Triangle::lower) : std::nullopt;
        options.raw_type = random() % 2 == 0 ? std::optional(Scalar::float64) : std::nullopt;
        const auto wanted = static_cast<Wanted>(random() % 5);
        const std::optional<Index> rows =
            wanted == Wanted::matrix_or_vector ? std::optional<Index>(2) : std::nullopt;
        SCOPED_TRACE(::testing::PrintToString(bytes));
        try {
            const std::unique_ptr<InputFile> input = open_input("a", wanted, options, rows);
            const Buffer buffer(std::min<Index>(input->rows, 50), std::min<Index>(input->columns, 50),
                                input->type);
            input->read(0, 0, buffer.block(), 1);
            ASSERT_TRUE(wanted != Wanted::square || input->rows == input->columns);
            for (const LineKind lines : {LineKind::rows, LineKind::columns}) {
                const bool stored = (lines == LineKind::rows) == (input->layout == Layout::column_major);
                for (const Labels::Level& level : input->labels(lines).levels) {
                    ASSERT_EQ(std::ssize(level.labels), stored ? input->rows : input->columns);
                }
            }
            ++read;
        } catch (const InputError&) {
        }
    }
    EXPECT_GT(read, trials / 20);
}

} // namespace

} // namespace tileinv::testing
