// SPDX-License-Identifier: GPL-3.0-or-later
// The activation memory of one lane, in pages of 1,024 words. The first IMAGE_PAGES pages are
// written from the input port, and the others concurrently with results.
// A bank has 1, 2 or 4 pages. Its block RAMs each hold a few bits of every word, so deep banks need
// fewer data wires and a smaller multiplexer than one bank for each page.
// Latency:    4 clocks from `address_4` to `word_8`. A write can be read after 2 clocks.
`default_nettype none

module agilephy_ris_cnn_memory #(
    parameter integer IMAGE_PAGES = 7,
    parameter integer PAGES = 19
) (
    input  wire        clk,
    input  wire [14:0] address_4,
    input  wire        read_enable_5,  // If low, the word reads as zero.
    output reg  [63:0] word_8,
    input  wire        image_write,
    input  wire [14:0] image_address,
    input  wire [63:0] image_word,
    input  wire        result_write,
    input  wire [14:0] result_address,
    input  wire [63:0] result_word
);
    /* verilator no_inline_module */
    // Returns the number of pages in the bank that starts at `page`, or 0 if none starts there.
    function automatic integer count_bank_pages(input integer page);
        integer offset, remaining;
        offset = page < IMAGE_PAGES ? page : page - IMAGE_PAGES;
        remaining = (page < IMAGE_PAGES ? IMAGE_PAGES : PAGES) - page;
        count_bank_pages = offset % 4 == 0 && remaining >= 4 ? 4
            : offset % 4 + remaining >= 4 ? 0
            : offset % 2 == 1 ? 0 : remaining >= 2 ? 2 : 1;
    endfunction

    reg [4:0] page_5;
    always @(posedge clk) page_5 <= address_4[14:10];

    for (genvar page = 0; page < PAGES; page = page + 1) begin : g_page
        localparam integer BANK_PAGES = count_bank_pages(page);
        wire [63:0] bank_word, merged_word;

        if (BANK_PAGES == 0) begin : g_covered
            assign bank_word = 0;
        end else begin : g_bank
            // Consecutive addresses differ in their low INDEX_BITS, wherever the bank starts.
            localparam integer INDEX_BITS = $clog2(1024 * BANK_PAGES);
            localparam [31:0] PAGE_MASK = (2 ** BANK_PAGES - 1) << page;
            wire [14:0] address = page < IMAGE_PAGES ? image_address : result_address;
            (* no_rw_check *) reg [63:0] words[0:2**INDEX_BITS-1];
            reg [63:0] write_data, word_6, word_7;
            reg [INDEX_BITS-1:0] write_index, index_5;
            reg write, is_selected_6;

            (* keep *) always @(posedge clk) index_5 <= address_4[INDEX_BITS-1:0];
            always @(posedge clk) begin
                write <= (page < IMAGE_PAGES ? image_write : result_write)
                    && PAGE_MASK[address[14:10]];
                write_index <= address[INDEX_BITS-1:0];
                write_data <= page < IMAGE_PAGES ? image_word : result_word;
                if (write) words[write_index] <= write_data;
                word_6 <= words[index_5];
                is_selected_6 <= read_enable_5 && PAGE_MASK[page_5];
                word_7 <= is_selected_6 ? word_6 : 0;
            end
            assign bank_word = word_7;
        end

        if (page == 0) begin : g_first
            assign merged_word = bank_word;
        end else begin : g_next
            assign merged_word = g_page[page-1].merged_word | bank_word;
        end
    end

    always @(posedge clk) word_8 <= g_page[PAGES-1].merged_word;
endmodule

`default_nettype wire
