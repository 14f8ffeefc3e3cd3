-- A Python example that is followed at once by one in R is shown beside it.
local function is_code(block, language)
  return block ~= nil and block.t == "CodeBlock" and block.classes:includes(language)
end

local function labelled(block, language)
  return pandoc.Div({ pandoc.Plain(pandoc.Span(language, { class = "language" })), block })
end

local function without_prompt(line)
  if line == "..." then
    return ""
  elseif line == "<BLANKLINE>" then
    return "#>"
  end
  return line:match("^>>> (.*)") or line:match("^%.%.%. (.*)") or "#> " .. line
end

-- A session loses its prompts, so that it can be copied, and its output becomes comments.
function CodeBlock(block)
  if not block.text:match("^>>> ") then
    return nil
  end
  local lines = {}
  for line in block.text:gmatch("[^\n]+") do
    table.insert(lines, without_prompt(line))
  end
  block.text = table.concat(lines, "\n")
  return block
end

function Blocks(blocks)
  local shown = pandoc.Blocks({})
  local at = 1
  while at <= #blocks do
    if is_code(blocks[at], "python") and is_code(blocks[at + 1], "r") then
      local pair = { labelled(blocks[at], "Python"), labelled(blocks[at + 1], "R") }
      shown:insert(pandoc.Div(pair, { class = "side-by-side" }))
      at = at + 2
    else
      shown:insert(blocks[at])
      at = at + 1
    end
  end
  return shown
end

-- A narrow screen should neither break a figure such as "6-7 ms", nor leave prose one word to a line.
local function mark_length(cell)
  local length = utf8.len(pandoc.utils.stringify(cell.contents))
  if length <= 12 then
    cell.classes:insert("brief")
  elseif length > 30 then
    cell.classes:insert("prose")
  end
end

-- A wide table scrolls by itself, and leaves the page as wide as the screen.
function Table(element)
  for _, body in ipairs(element.bodies) do
    for _, row in ipairs(body.body) do
      for _, cell in ipairs(row.cells) do
        mark_length(cell)
      end
    end
  end
  return pandoc.Div(element, { class = "table-responsive" })
end
