from metadata_app.console.template_tags import headline


def test_a_headline_keeps_its_verb_however_long_the_name():
    said = headline("warehouse." + "long_" * 50 + "orders is late")
    assert said.startswith("warehouse.")
    assert said.endswith("_orders is late")
    assert len(said) < 70


def test_a_headline_of_many_words_is_cut_at_its_end():
    assert headline("one two three four", 8) == "one two\N{HORIZONTAL ELLIPSIS}"
