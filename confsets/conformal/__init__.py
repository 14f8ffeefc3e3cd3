"""What makes a set valid: the rank rule, the split into pilot and ranked rows, and what may be learnt.

A *score* is options. *Fitting* it to pilot rows gives plain parameters, a *fit*. *Calibrating* that on the
other rows gives a *ranker*, which tells how many of them are as strange as a candidate.
"""
