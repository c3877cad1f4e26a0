// A version 5 file is a header and then an element for each variable. matio reports neither a truncated
// element nor a damaged compressed one, and inflates from the start for every piece that it reads.
#pragma once

#include "io/readers.hpp"

namespace tileinv {

class MatlabElements {
public:
    /// Refuses a file that ends within an element.
    MatlabElements(SharedFile file, std::string shown);

    Index count() const { return std::ssize(elements_); }

    struct Plain {
        SharedFile file;
        Index bytes; ///< of its element
    };
    /// A file in which this variable is not compressed: the original, or a checked copy of that one alone.
    Plain plain(Index index, const Options& options) const;

private:
    struct Element {
        Span bytes;
        bool compressed;
    };

    SharedFile file_;
    std::string shown_;
    std::vector<Element> elements_;
};

} // namespace tileinv
