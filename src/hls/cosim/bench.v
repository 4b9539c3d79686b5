// Written by rivus. Replays the calls in TOP_calls.hex, and checks each against what the C did. It
// prints a line that starts with @ for each thing that happens, and PASS or FAIL at the end.
module TOP_bench (`ifdef VERILATOR input wire clock `endif);
`ifndef VERILATOR
  reg clock = 0;
  always #1 clock = !clock;
`endif
  localparam RING = 2048;
/*SETTINGS*/
  // All outside objects side by side. A cell is whether the host must write it, whether it is in
  // an object, the byte, the byte wanted and which bits matter.
  reg [25:0] cells [0:BYTES+7];
  // Whether each byte was written, and a second and the first memory that touched it, counted from
  // 1.
  reg [32:0] marks [0:BYTES+7];
  reg signed [63:0] first [0:MEMORIES], base [0:MEMORIES], beyond [0:MEMORIES];
  // For each memory, a ring of the answers that are due; each tells whether it ends a burst.
  reg [8*WORD:0] answers [0:MEMORIES*RING];
  reg [63:0] due [0:MEMORIES*RING];
  integer heads [0:MEMORIES], tails [0:MEMORIES];
  // Rings of the bursts and of the beats that a bus is still to write, and how far a stream has come.
  reg [138:0] bursts [0:MEMORIES*RING];
  reg [9*WORD-1:0] beats [0:MEMORIES*RING];
  integer bursts_put [0:MEMORIES], bursts_got [0:MEMORIES], beats_put [0:MEMORIES], beats_got [0:MEMORIES];
  integer streamed [0:MEMORIES];
  reg signed [63:0] here;
  // What the call must give and print.
  reg [1023:0] wanted, known;
  reg [95:0] messages [0:PRINTS];
  reg must_fail;
  integer to_print, printed, calls = 0;
  // Where calls overlap, `ahead` reads their arguments early. One may start before those in front
  // are done if it `goes_on`: what the circuit reads is as they leave it.
  integer ahead /*verilator public*/;
  integer offered = 0, started = 0;
  reg [31:0] early_length, lead [0:MEMORIES];
  reg goes_on = 0;
  reg [63:0] now = 0, cycles, limit;
  reg [8*WORD-1:0] word;
  reg [31:0] random = SEED, length, quiet;
  reg [1023:0] number;
  reg [WORD-1:0] lanes;
  reg failed = 0, is_wrong = 0, go, is_last, is_there, is_live;
  // Around a call, the variables on the chip are written and read through their host ports.
  localparam LOADING = 0, PUTTING = 1, RUNNING = 2, GETTING = 3;
  integer phase = LOADING, turn, served, place;
  // Unless it is public, one simulator takes the handle for a variable that is never read.
  integer file /*verilator public*/;
  integer count, m, i;

  task fail; begin
    if (!failed) $display("FAIL in call %0d", calls);
    failed = 1;
    $finish;
  end endtask

  // Whether a port goes on in this cycle.
  task roll; begin
    random = random ^ random << 13;
    random = random ^ random >> 17;
    random = random ^ random << 5;
    go = !STALLS || random[9:8] != 0 && (now[7:5] != 5 || random[12]);
  end endtask

  function holds(input integer memory, input signed [63:0] at);
    holds = at >= first[memory] && at < beyond[memory] && cells[at][24];
  endfunction

  task touch(input integer memory, input signed [63:0] at, input writes);
    reg [15:0] other;
  begin
    if (marks[at][15:0] == 0) marks[at][15:0] = memory + 1;
    else if (marks[at][15:0] != memory + 1) marks[at][31:16] = memory + 1;
    marks[at][32] = marks[at][32] || writes;
    other = marks[at][15:0] == memory + 1 ? marks[at][31:16] : marks[at][15:0];
    if (other != 0 && marks[at][32] && !failed) begin
      $display("@overlap %0d %0d %0d", memory, other - 1, at);
      fail;
    end
  end endtask

  // The bytes of `data` that are written.
  function [8*WORD-1:0] masked(input [8*WORD-1:0] data, input [WORD-1:0] mask);
    integer at;
    for (at = 0; at < WORD; at = at + 1) masked[8*at +: 8] = mask[at] ? data[8*at +: 8] : 8'd0;
  endfunction

  // Sets `word` to these bytes. It may reach past the ends of its object, where it finds noise. Of a
  // word with several elements, no port tells which are used.
  task fetch(input integer memory, input integer size, input signed [63:0] at); begin
    {word, lanes} = 0;
    for (i = 0; i < size; i = i + 1) if (holds(memory, at + i)) begin
      {lanes[i], word[8*i +: 8]} = {1'b1, cells[at + i][23:16]};
      if (!HAS_ELEMENTS[memory]) touch(memory, at + i, 0);
    end else word[8*i +: 8] = random[7:0];
  end endtask

  task read(input integer memory, input integer size, input signed [31:0] address); begin
    fetch(memory, size, base[memory] + address * size);
    if (lanes == 0) begin
      $display("@read %0d %0d", memory, address * size);
      fail;
    end
  end endtask

  task store(input integer memory, input integer size, input signed [63:0] at, input [8*WORD-1:0] data, input [WORD-1:0] mask);
    for (i = 0; i < size; i = i + 1) if (mask[i]) begin
      if (!holds(memory, at + i)) begin
        $display("@write %0d %0d", memory, at + i - base[memory]);
        fail;
      end else begin
        cells[at + i][23:16] = data[8*i +: 8];
        touch(memory, at + i, 1);
      end
    end
  endtask

  task write(input integer memory, input integer size, input signed [31:0] address, input [8*WORD-1:0] data, input [WORD-1:0] mask);
    store(memory, size, base[memory] + address * size, data, mask);
  endtask

  task print(input [31:0] message, input [63:0] value); begin
    $display("@print %0d %0d", message, value);
    if (printed >= to_print || messages[printed] !== {message, value}) is_wrong = 1;
    printed = printed + 1;
  end endtask

  function has_room(input integer memory);
    has_room = tails[memory] - heads[memory] < RING - 32;
  endfunction

  task owe(input integer memory, input integer latency, input ends); begin
    answers[memory*RING + tails[memory] % RING] = {ends, word};
    due[memory*RING + tails[memory] % RING] = now + latency - 1;
    tails[memory] = tails[memory] + 1;
  end endtask

  task ask(input integer memory, input integer size, input signed [31:0] address); begin
    read(memory, size, address);
    owe(memory, LATENCY, 1);
  end endtask

  // Sets `go` if the memory answers in the next cycle, and `word` to what it gives.
  task answer(input integer memory); begin
    roll;
    go = go && heads[memory] != tails[memory] && due[memory*RING + heads[memory] % RING] <= now;
    {is_last, word} = go ? answers[memory*RING + heads[memory] % RING] : {8*WORD+1{1'bx}};
    if (go) heads[memory] = heads[memory] + 1;
  end endtask

  task check_burst(input [63:0] address, input [7:0] last, input [2:0] size);
    if (address % (1 << size) != 0 || address % 4096 + ((last + 1) << size) > 4096) begin
      $display("@burst %0d %0d", address, last + 1);
      fail;
    end
  endtask

  task ask_burst(input integer memory, input integer width, input [63:0] address, input [7:0] last, input [2:0] size); begin
    check_burst(address, last, size);
    for (m = 0; m <= last; m = m + 1) begin
      fetch(memory, 1 << size, address + (m << size) - ORIGIN);
      word = word << 8 * ((address + (m << size)) % width);
      owe(memory, BUS_LATENCY, m == last);
    end
  end endtask

  task take_burst(input integer memory, input integer width, input [63:0] address, input [7:0] last, input [2:0] size); begin
    check_burst(address, last, size);
    bursts[memory*RING + bursts_put[memory] % RING] = {now + BUS_LATENCY, address, last, size};
    bursts_put[memory] = bursts_put[memory] + 1;
  end endtask

  task take_beat(input integer memory, input [8*WORD-1:0] data, input [WORD-1:0] mask); begin
    beats[memory*RING + beats_put[memory] % RING] = {mask, data};
    beats_put[memory] = beats_put[memory] + 1;
  end endtask

  // Writes the oldest burst as late as AXI allows, and sets `go` if so.
  task acknowledge(input integer memory, input integer width);
    reg [63:0] time_due, address;
    reg [7:0] last;
    reg [2:0] size;
    reg [9*WORD-1:0] beat;
  begin
    roll;
    {time_due, address, last, size} = bursts[memory*RING + bursts_got[memory] % RING];
    go = go && bursts_put[memory] != bursts_got[memory] && time_due <= now && beats_put[memory] - beats_got[memory] > last;
    if (go) begin
      for (m = 0; m <= last; m = m + 1) begin
        beat = beats[memory*RING + (beats_got[memory] + m) % RING];
        store(memory, width, (address + (m << size)) / width * width - ORIGIN, beat[8*WORD-1:0], beat[9*WORD-1:8*WORD]);
      end
      bursts_got[memory] = bursts_got[memory] + 1;
      beats_got[memory] = beats_got[memory] + last + 1;
    end
  end endtask

  // Sets `number` to the bytes that hold so many bits.
  task get(input signed [63:0] at, input integer bits); begin
    number = 0;
    for (i = 0; 8 * i < bits; i = i + 1) number[8*i +: 8] = cells[at + i][23:16];
  end endtask

  // The bits of a last byte that are not given stay as the C leaves them.
  task put(input signed [63:0] at, input integer bits, input [1023:0] value);
    for (i = 0; i < bits; i = i + 1) cells[at + i / 8][16 + i % 8] = value[i];
  endtask

  // Sets `here` to a stream's next value. An `hls::stream` has `room`, and counts its values itself.
  task locate(input integer memory, input integer counter, input integer size, input integer start, input integer room); begin
    is_there = phase == PUTTING || phase == RUNNING;
    here = base[memory] + streamed[memory] * size;
    if (is_there && room == 0) is_there = holds(memory, here);
    else if (is_there) begin
      get(base[memory], 64);
      here = base[memory] + start + number[8*counter +: 32] % room * size;
      is_there = number[63:32] != number[31:0];
    end
  end endtask

  task advance(input integer memory, input integer counter, input integer size, input integer start, input integer room); begin
    streamed[memory] = streamed[memory] + 1;
    if (room != 0) begin
      get(base[memory] + counter, 32);
      put(base[memory] + counter, 32, number + 1);
    end
  end endtask

  // No signal carries the padding of a value, so that is taken as the C leaves it.
  task make_room(input integer memory, input integer size);
    for (m = 0; m < size; m = m + 1) store(memory, 1, here + m, cells[here + m][15:8], 1);
  endtask

  task enter(input integer next); begin
    phase = next;
    turn = 0;
    place = -1;
  end endtask

  // Moves on to the word `place` of a host port, and sets the `lanes` of `word` to write there.
  // What the port gives is the word that was asked for two cycles ago.
  task serve(input integer memory, input integer size, input [8*WORD-1:0] given);
    reg signed [63:0] at;
  begin
    place = place + 1;
    at = base[memory] + (phase == PUTTING ? place : place - 2) * size;
    for (i = 0; i < size; i = i + 1) if (holds(memory, at + i)) begin
      if (phase == PUTTING) {lanes[i], word[8*i +: 8]} = {cells[at + i][25], cells[at + i][23:16]};
      else cells[at + i][23:16] = given[8*i +: 8];
    end
    if (at >= beyond[memory]) begin
      turn = turn + 1;
      place = -1;
    end
  end endtask

  task look_ahead; begin
    count = $fscanf(ahead, "%h %h %h", early_length, word, goes_on);
    if (count != 3) goes_on = 0;
  end endtask

  task offer; begin
    start_valid <= 1;
    offered = offered + 1;
    if (OVERLAPS) begin
      for (i = 0; i < 3 * MEMORIES + early_length; i = i + 1) count = $fscanf(ahead, "%h", word);
/*EARLY*/
      count = $fscanf(ahead, "%h %h %h %h", number, number, word, early_length);
      for (i = 0; i < early_length; i = i + 1) count = $fscanf(ahead, "%h", number);
      look_ahead;
    end
  end endtask

  // No host port can be read while a later call runs.
  task pass_over(input integer memory);
    for (i = first[memory]; i < beyond[memory]; i = i + 1) cells[i][23:16] = cells[i][15:8];
  endtask

  // Later calls may have taken some more values of an `hls::stream`, which count only then.
  task set_aside(input integer memory); begin
    get(base[memory], 32);
    for (i = 0; i < 4; i = i + 1) word[8*i +: 8] = cells[base[memory] + i][15:8];
    lead[memory] = number[31:0] - word[31:0];
    if (!lead[memory][31]) put(base[memory], 32, word[31:0]);
  end endtask

  task take_up(input integer memory); begin
    get(base[memory], 32);
    put(base[memory], 32, number + lead[memory]);
  end endtask

  task load_call; begin
    count = $fscanf(file, "%h %h %h", length, limit, word);
    if (count != 3) begin
      $display("@end");
      if (calls > 0) begin $display("PASS: %0d calls", calls); failed = 1; end
      fail;
    end
    else begin
      calls = calls + 1;
      for (m = 0; m < MEMORIES; m = m + 1) begin
        count = $fscanf(file, "%h", word); first[m] = word;
        count = $fscanf(file, "%h", word); base[m] = word;
        count = $fscanf(file, "%h", word); beyond[m] = word;
        streamed[m] = 0;
      end
      for (i = 0; i < length; i = i + 1) begin
        count = $fscanf(file, "%h", word);
        cells[i] = word[25:0];
        marks[i] = 0;
      end
/*ARGUMENTS*/
      count = $fscanf(file, "%h %h %h %h", wanted, known, must_fail, to_print);
      for (i = 0; i < to_print; i = i + 1) begin
        count = $fscanf(file, "%h", number); messages[i] = number;
      end
      {cycles, quiet, printed} = 0;
      enter(PUTTING);
    end
  end endtask

  task compare; begin
    for (i = 0; i < length && !failed; i = i + 1)
      if (((cells[i][23:16] ^ cells[i][15:8]) & cells[i][7:0]) !== 0) begin
        $write("@differs %0d", i);
        for (m = i - i % 8; m < i - i % 8 + 8; m = m + 1) $write(" %0d %0d", cells[m][23:16], cells[m][15:8]);
        $display;
        fail;
      end
  end endtask

  task end_call; begin
    compare;
    if (!failed) $display("@same");
    if (is_wrong) fail;
    phase = LOADING;
  end endtask

  initial begin
    file = $fopen("TOP_calls.hex", "r");
    if (OVERLAPS) begin
      ahead = $fopen("TOP_calls.hex", "r");
      look_ahead;
    end
    for (m = 0; m < MEMORIES; m = m + 1) {heads[m], tails[m], bursts_put[m], bursts_got[m], beats_put[m], beats_got[m]} = 0;
    {reset, start_valid, done_ready} = 3'b100;
`ifdef WAVES
    $dumpfile("waves.vcd");
    $dumpvars(0, circuit);
`endif
  end

  always @(posedge clock) if (!failed) begin
    now = now + 1;
    reset <= now < 2;
    if (!reset) begin
/*UNKNOWNS*/
    end
    is_live = !reset && !failed;
/*PORTS*/
    served = (phase == PUTTING || phase == GETTING) && start_ready ? turn : -1;
/*HOSTS*/
    if (phase == RUNNING && !failed) begin
      if (started >= calls) cycles = cycles + 1;
      if (start_valid && start_ready) begin
        start_valid <= 0;
        started = started + 1;
      end
      if (goes_on && started == offered) begin
        roll;
        if (go) offer;
      end
      quiet = quiet + 1;
      if (quiet > 16) if (/*MOVES*/) quiet = 0;
      if (done_valid && done_ready) begin
        $display("@done %0d %0d %0d", cycles, /*ERROR*/, /*RESULT*/);
        if (printed != to_print || must_fail != (/*ERROR*/ != 0) || ((/*RESULT*/ ^ wanted) & known) !== 0) is_wrong = 1;
        enter(GETTING);
        if (offered > calls) begin
/*RUN_ON*/
          end_call;
          if (!failed) load_call;
/*RESUME*/
          phase = RUNNING;
        end
      end
      else if (quiet > PATIENCE) begin $display("@stuck %0d", $signed(cycles - quiet)); fail; end
      else if (cycles > limit) begin $display("@endless %0d", cycles); fail; end
    end
    else if (!reset && !failed) begin
      if (phase == GETTING && turn == HOSTS) end_call;
      if (phase == LOADING && !failed) load_call;
      if (!start_ready) quiet = quiet + 1;
      if (quiet > PATIENCE + RESTORING) begin $display("@stuck %0d", cycles); fail; end
      else if (phase == PUTTING && turn == HOSTS && start_ready) begin
        phase = RUNNING;
        quiet = 0;
        offer;
      end
    end
    roll;
    done_ready <= go;
  end
endmodule
