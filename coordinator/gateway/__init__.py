"""`auto` in front of a real ClickHouse cluster, which keeps all the rows.

    session ─► glance ─ needs no change ──────────────────────────► forwarded, as written
                  └──► router ─ exact where ClickHouse runs it ───► forwarded, with the least edits
                          └──── much must move, or GLOBAL is wrong ► shuffled (coordinator/shuffle)

`glance` reads words only, so most statements cost no parse and no look-up. `router` decides, from
`upstream`'s catalog and verified placement. Whatever reads rows for a client runs as that client.
"""
